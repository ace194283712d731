// Keeps a C++ compiler busy for some seconds.
#include <map>
#include <regex>
#include <string>
#include <unordered_map>

template <int N> struct key {
	std::string text;
	bool operator<(const key &other) const
	{
		return text < other.text;
	}
};

template <int N> size_t count(const std::string &text)
{
	std::map<key<N>, std::vector<std::string>> found;
	const std::regex word("[a-z]+");

	for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
		found[{ at->str() }].push_back(at->prefix());
	if constexpr (N > 0)
		return found.size() + count<N - 1>(text);
	return found.size();
}

int main(int, char **argv)
{
	return static_cast<int>(count<4>(argv[0]));
}
