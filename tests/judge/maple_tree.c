#include "tests/judge/maple_tree.h"

#include <err.h>
#include <stdio.h>

#include "base/macros.h"
#include "vmlinux/vmlinux.h"

#define NODE_SIZE 256
#define NODE_TYPE_SHIFT 3
#define START_STACK_FIELD 28

/* A slot's content holds for the addresses up to `last`, from where the slot before it ends. */
struct slot {
	uint64_t last;
	void *content;
};

typedef VECTOR(struct slot) slots;

/* Nothing is freed: the walk may look at a VMA that has gone. */
static void *allocate(void)
{
	static VECTOR(void *) blocks;
	void *block = aligned_alloc(NODE_SIZE, NODE_SIZE);

	if (!block || vector__push(&blocks, block))
		errx(2, "out of memory");
	return memset(block, 0, NODE_SIZE);
}

static void add_slot(slots *level, uint64_t last, void *content)
{
	if (vector__push(level, (struct slot){ last, content }))
		errx(2, "out of memory");
}

typedef VECTOR(struct vm_area_struct *) vmas;

static struct vm_area_struct *make_vma(struct mm_struct *mm, const struct space_mapping *mapping)
{
	struct vm_area_struct *vma = allocate();

	*vma = (struct vm_area_struct){
		.vm_start = mapping->start,
		.vm_end = mapping->end,
		.vm_mm = mm,
		.vm_flags = mapping->executable ? VM_EXEC : 0,
		.vm_pgoff = mapping->offset / SPACE_PAGE_SIZE,
	};
	if (mapping->is_vdso) {
		mm->context.vdso = (void *)mapping->start;
	} else if (mapping->binary) {
		vma->vm_file = allocate();
		vma->vm_file->f_inode = allocate();
		vma->vm_file->f_inode->i_ino = mapping->binary->id;
	}
	return vma;
}

static uint64_t vma__inode(const struct vm_area_struct *vma)
{
	return vma->vm_file ? vma->vm_file->f_inode->i_ino : 0;
}

/* As in the kernel, a mapping that has not changed keeps its VMA. That is taken out of `old`. */
static struct vm_area_struct *keep_vma(vmas *old, struct vm_area_struct *fresh)
{
	vector__for_each(old, slot) {
		struct vm_area_struct *vma = *slot;

		if (vma && vma->vm_start == fresh->vm_start && vma->vm_end == fresh->vm_end &&
		    vma->vm_flags == fresh->vm_flags && vma->vm_pgoff == fresh->vm_pgoff &&
		    vma__inode(vma) == vma__inode(fresh)) {
			*slot = NULL;
			return vma;
		}
	}
	return fresh;
}

/* The last slot has no pivot if the node is full, and may lack one unless it is the first. */
static void *make_node(const struct slot *children, size_t count, bool is_leaf, void *parent)
{
	struct maple_range_64 *leaf = allocate();
	struct maple_arange_64 *branch = (void *)leaf;

	leaf->parent = parent;
	for (size_t i = 0; i < count; i++) {
		(is_leaf ? leaf->slot : branch->slot)[i] = children[i].content;
		if (i + 1 < count || count == 1)
			(is_leaf ? leaf->pivot : branch->pivot)[i] = children[i].last;
	}
	return (char *)leaf + ((is_leaf ? maple_leaf_64 : maple_arange_64) << NODE_TYPE_SHIFT);
}

/* Nodes have every size from two slots to full, so that even a small program's tree is tall. */
static slots make_level(slots children, bool is_leaf, size_t turn, void *parent)
{
	size_t most = is_leaf ? ARRAY_SIZE(((struct maple_range_64 *)0)->slot)
			      : ARRAY_SIZE(((struct maple_arange_64 *)0)->slot);
	slots nodes = {};

	for (size_t first = 0, count; first < children.count; first += count) {
		count = MIN(2 + (turn + 7 * nodes.count) % (most - 1), children.count - first);
		add_slot(&nodes, children.items[first + count - 1].last,
			 make_node(children.items + first, count, is_leaf, parent));
	}
	vector__free(&children);
	return nodes;
}

static uint64_t read_start_stack(pid_t task)
{
	char text[1024], *field;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%d/stat", task);
	file = fopen(text, "re");
	if (!file || !fgets(text, sizeof(text), file))
		err(2, "cannot read the status of task %d", task);
	fclose(file);
	field = strrchr(text, ')');
	for (int number = 2; field && number < START_STACK_FIELD; number++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

void maple_tree__build(struct mm_struct *mm, const struct space *space)
{
	static vmas current;
	vmas old = current;
	uint64_t end = 0;
	slots level = {};
	bool is_leaf = true;

	*mm = (struct mm_struct){ .start_stack = read_start_stack(space->task) };
	current = (vmas){};
	vector__for_each(&space->mappings, mapping) {
		struct vm_area_struct *vma = make_vma(mm, mapping);

		vma->vm_lock_seq = (unsigned int)space->version;
		vma = keep_vma(&old, vma);
		if (vector__push(&current, vma))
			errx(2, "out of memory");
		if (mapping->start > end)
			add_slot(&level, mapping->start - 1, NULL);
		add_slot(&level, mapping->end - 1, vma);
		end = mapping->end;
	}
	add_slot(&level, UINT64_MAX, NULL);
	/* A VMA that has gone was locked for that, and keeps its other fields. */
	vector__for_each(&old, gone)
		if (*gone)
			(*gone)->vm_lock_seq = (unsigned int)space->version;
	vector__free(&old);
	/* The walk asks of a parent only that it is not the node itself. */
	for (; is_leaf || level.count > 1; is_leaf = false)
		level = make_level(level, is_leaf, space->version, mm);
	vector__for_each(&level, root)
		mm->mm_mt.ma_root = root->content;
	vector__free(&level);
}
