// A service that parses, routes and answers requests, in bursts: `service MICROSECONDS PERIOD_MS`
// works for that much CPU time in each period. It prints a line once it is ready.
#include <algorithm>
#include <chrono>
#include <ctime>
#include <fstream>
#include <iostream>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace shop
{

struct Request {
	std::string path;
	std::map<std::string, std::string> headers;
};

struct Item {
	std::string name;
	double price;
};

class Server
{
      public:
	void serve_one()
	{
		Request request = parse(receive());
		std::smatch match;

		if (std::regex_match(request.path, match, route))
			connection << render(search(std::stoul(match[1]))) << std::flush;
	}

	std::minstd_rand random{ std::random_device{}() };

      private:
	[[gnu::noinline]] std::string receive()
	{
		std::string text = "GET /shelves/" + std::to_string(random() % 64) + "/items\n";

		for (int i = 0; i < 8; i++)
			text += "x-header-" + std::to_string(random()) +
				": a value of some length\n";
		return text;
	}

	[[gnu::noinline]] static Request parse(const std::string &text)
	{
		std::istringstream lines(text);
		std::string name, value;
		Request request;

		lines >> name >> request.path;
		while (lines >> name && std::getline(lines, value))
			request.headers[name] = value;
		return request;
	}

	[[gnu::noinline]] std::vector<Item> search(size_t shelf)
	{
		std::vector<Item> &items = shelves[shelf];

		while (items.size() < 16)
			items.push_back({ "the item numbered " + std::to_string(random()), 0 });
		std::vector<Item> found = items;
		for (Item &item : found)
			item.price = (double)(random() % 10000) / 100;
		std::sort(found.begin(), found.end(),
			  [](const Item &a, const Item &b) { return a.price < b.price; });
		return found;
	}

	[[gnu::noinline]] static std::string render(const std::vector<Item> &items)
	{
		std::ostringstream page;

		for (const Item &item : items)
			page << item.name << ": " << item.price << '\n';
		return page.str();
	}

	std::regex route{ "/shelves/([0-9]+)/(items|offers)" };
	std::map<size_t, std::vector<Item>> shelves;
	std::ofstream connection{ "/dev/null" };
};

} // namespace shop

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	const std::clock_t burst = std::stol(argv[1]) * CLOCKS_PER_SEC / 1000000;
	const std::chrono::milliseconds period(std::stol(argv[2]));
	shop::Server server;
	// Replicas do not wake together.
	auto next = std::chrono::steady_clock::now() + period * (server.random() % 1000) / 1000;

	std::cout << "ready" << std::endl;
	for (;; next += period) {
		std::this_thread::sleep_until(next);
		for (std::clock_t end = std::clock() + burst; std::clock() < end;)
			for (int i = 0; i < 4; i++)
				server.serve_one();
	}
}
