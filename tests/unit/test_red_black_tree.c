/* The BPF search for a mapping on kernels before 6.1, also while the tree changes under it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define WITHOUT_RDONLY_CAST
#include "kernel/maps.h"

struct vma {
	struct vm_area_struct common;
	struct vm_area_struct___5_10 links;
};

/* The relocations that libbpf would make for a kernel with `struct vma`, and no maple tree. */
#undef bpf_core_field_exists
#undef bpf_core_field_offset
#undef bpf_core_type_size
#define bpf_core_field_exists(type, field) false
#define bpf_core_field_offset(type, field)                                  \
	(offsetof(type, field) +                                            \
	 __builtin_types_compatible_p(type, struct vm_area_struct___5_10) * \
		 offsetof(struct vma, links))
#define bpf_core_type_size(type) sizeof(struct vma)
#include "kernel/walk/mappings.h"

#define VMAS 31
#define PAGE 4096UL

/* VMA i has the page 2i + 1, so each has a gap on both sides. */
static struct {
	struct mm_struct___5_10 mm;
	struct vma vmas[VMAS];
	unsigned int reads, change_at, seed;
	int to_unmap;
} kernel;

/* NOLINTNEXTLINE(misc-no-recursion) */
static struct rb_node *build_tree(struct vma **vmas, int count)
{
	struct rb_node *node;
	int root;

	if (!count)
		return NULL;
	root = rand_r(&kernel.seed) % count;
	node = &vmas[root]->links.vm_rb;
	node->rb_left = build_tree(vmas, root);
	node->rb_right = build_tree(vmas + root + 1, count - root - 1);
	return node;
}

/* Gives the tree a new shape. As in the kernel, a VMA that is taken out keeps its fields. */
static void relink(int unmapped)
{
	struct vm_area_struct *previous = NULL, **link = &kernel.mm.mmap;
	struct vma *linked[VMAS];
	int count = 0;

	for (int i = 0; i < VMAS; i++) {
		struct vma *vma = &kernel.vmas[i];

		if (i == unmapped)
			continue;
		vma->common = (struct vm_area_struct){ .vm_start = (2 * i + 1) * PAGE,
						       .vm_end = (2 * i + 2) * PAGE,
						       .vm_mm = (struct mm_struct *)&kernel.mm };
		vma->links.vm_prev = previous;
		*link = previous = &vma->common;
		link = &vma->links.vm_next;
		linked[count++] = vma;
	}
	*link = NULL;
	kernel.mm.mm_rb.rb_node = build_tree(linked, count);
}

long bpf_probe_read_kernel(void *to, __u32 size, const void *from)
{
	if (++kernel.reads == kernel.change_at)
		relink(kernel.to_unmap);
	memcpy(to, from, size);
	return 0;
}

static struct vma_search search;

/* One attempt, in a tree of the seed's shape that changes before the read with that number. */
static enum reason find(unsigned int seed, int page, unsigned int change_at, int to_unmap)
{
	kernel.seed = seed;
	relink(-1);
	kernel.reads = 0;
	kernel.change_at = change_at;
	kernel.to_unmap = to_unmap;
	search.mm = (uintptr_t)&kernel.mm;
	return vma__try(&search, page * PAGE + seed % 2 * (PAGE - 1));
}

static void check_answer(enum reason reason, int page)
{
	assert_int_equal(reason, page % 2 ? REASON_NONE : REASON_NO_MAPPING);
	if (page % 2)
		assert_int_equal(search.start, page * PAGE);
}

static void every_mapping_and_every_gap_is_found(void **state)
{
	(void)state;
	for (unsigned int seed = 0; seed < 20; seed++)
		for (int page = 0; page <= 2 * VMAS; page++)
			check_answer(find(seed, page, 0, -1), page);
}

static void a_tree_that_changes_shape_gives_the_right_answer_or_none(void **state)
{
	int busy = 0;

	(void)state;
	for (unsigned int seed = 0; seed < 20; seed++) {
		for (int page = 0; page <= 2 * VMAS; page++) {
			for (unsigned int read = 1; read < 12; read++) {
				enum reason reason = find(seed, page, read, -1);

				if (reason == REASON_MAPPING_BUSY)
					busy++;
				else
					check_answer(reason, page);
			}
		}
	}
	assert_true(busy > 100);
}

/* It may be found only by a search that had reached it, and checked it, before it went. */
static void a_mapping_that_was_taken_out_on_the_way_is_not_found(void **state)
{
	(void)state;
	for (unsigned int seed = 0; seed < 20; seed++) {
		for (int vma = 0; vma < VMAS; vma++) {
			unsigned int reads;

			check_answer(find(seed, 2 * vma + 1, 0, -1), 2 * vma + 1);
			reads = kernel.reads;
			for (unsigned int read = 1; read < reads; read++)
				assert_int_not_equal(find(seed, 2 * vma + 1, read, vma),
						     REASON_NONE);
		}
	}
}

static void a_tree_with_a_loop_or_another_process_s_node_ends_the_search(void **state)
{
	struct rb_node *root;

	(void)state;
	find(0, 0, 0, -1);
	root = kernel.mm.mm_rb.rb_node;
	root->rb_left = root;
	assert_int_equal(vma__find(&search, 0), REASON_MAPPING_BUSY);
	find(0, 0, 0, -1);
	kernel.vmas[0].common.vm_mm = NULL;
	assert_int_equal(vma__find(&search, PAGE), REASON_MAPPING_BUSY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_mapping_and_every_gap_is_found),
		cmocka_unit_test(a_tree_that_changes_shape_gives_the_right_answer_or_none),
		cmocka_unit_test(a_mapping_that_was_taken_out_on_the_way_is_not_found),
		cmocka_unit_test(a_tree_with_a_loop_or_another_process_s_node_ends_the_search),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
