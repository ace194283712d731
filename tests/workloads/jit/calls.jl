# Usage: julia calls.jl SECONDS MODE. Spends its time under outer > middle > MODE's function.
import Markdown

cpu_time() = ccall(:clock, Clong, ()) / 1e6

@noinline fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)

# LLVM moves the prologue of such a function past its early return.
@noinline clamp_sum(n, v) = n & 3 != 0 ? n : fib(2) + @inbounds v[1]
@noinline scale(x) = 2x

function mixed(n)
    values = Any[1, 2.0, 3f0, 0x4]
    total = 0.0
    for i in 1:20n
        total += scale(values[i%4+1]) + clamp_sum(i, [i])
    end
    total
end

# Precompiled code.
function library(n)
    document = Base.invokelatest(Markdown.parse, "Some *words* and `code`")
    length(document.content) + length(Base.invokelatest(repr, collect(1:n)))
end

const text = "aé "^200 * "123"
regex(_) = occursin(r"(a|é)+?\b.*\d{4}", text)

const expression = :(fib(20))
interpreted(_) = Core.eval(Main, expression)

const work = getfield(Main, Symbol(ARGS[2]))

@noinline middle() = work(20) + 1

@noinline function outer(seconds)
    stop = cpu_time() + seconds
    total = 0.0
    while cpu_time() < stop
        for _ in 1:20
            total += middle()
        end
    end
    total
end

function main()
    outer(0.01)
    println("ready")
    outer(parse(Float64, ARGS[1]))
end

wait(@async main())
