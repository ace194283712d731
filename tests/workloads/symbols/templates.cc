// Deep inlining, lambdas, and definitions inside namespaces, classes and functions.
#include <algorithm>
#include <cstdio>
#include <vector>

namespace shapes
{
template <typename T> struct Grid {
	std::vector<T> cells;

	__attribute__((noinline)) T median(int skip)
	{
		struct Local {
			__attribute__((noinline)) static bool before(T a, T b)
			{
				return std::max(a, T(1)) < b;
			}
		};
		std::sort(cells.begin() + skip, cells.end(),
			  [](T a, T b) { return Local::before(a, b); });
		return cells.at(cells.size() / 2);
	}
};
} // namespace shapes

int main(int argc, char **)
{
	shapes::Grid<long> grid;

	for (int i = 0; i < 100 * argc; i++)
		grid.cells.push_back(i * 7919 % 101);
	std::printf("%ld\n", grid.median(argc));
}
