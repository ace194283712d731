"""Assertions about sampled stacks, which allow for the odd sample on the way in or out."""


def assert_nearly_all(stacks, predicate, share=0.97, at_least=10):
    assert stacks.total >= at_least, stacks
    assert stacks.share(predicate) >= share, stacks.where(lambda stack: not predicate(stack))


def assert_complete(stacks, share=0.99):
    assert_nearly_all(stacks, lambda stack: not stack.truncated, share)


def has_run(stack, *names):
    """Whether these frames follow each other directly."""
    user = stack.user
    return any(user[start : start + len(names)] == names for start in range(len(user)))


def passes_through(stack, *names):
    """Whether the stack has these frames in this order, inlined or not."""
    frames = (frame.removesuffix("_[i]") for frame in stack.user)
    return all(name in frames for name in names)


def assert_called_by(stacks, *chain):
    """Every stack with the last of these functions is whole, and has the others right above it."""
    assert_nearly_all(
        stacks.containing(chain[-1]), lambda stack: not stack.truncated and has_run(stack, *chain)
    )
