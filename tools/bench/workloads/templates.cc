// Keeps g++ -O2 busy for some seconds, in its parser, its templates and its optimizer.
#include <regex>

bool matches(const char *pattern, const char *text)
{
	return std::regex_search(text, std::regex(pattern));
}
