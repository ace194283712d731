/* A unit with over 256 KiB of .debug_info, if the compiler keeps the types that are not used. */
/* clang-format off */
#define ONE(n) struct type_##n { int a, b, c, d, e, f, g, h; };
#define FOUR(n) ONE(n##0) ONE(n##1) ONE(n##2) ONE(n##3)
#define SIXTEEN(n) FOUR(n##0) FOUR(n##1) FOUR(n##2) FOUR(n##3)
#define SIXTY_FOUR(n) SIXTEEN(n##0) SIXTEEN(n##1) SIXTEEN(n##2) SIXTEEN(n##3)
#define QUARTER(n) SIXTY_FOUR(n##0) SIXTY_FOUR(n##1) SIXTY_FOUR(n##2) SIXTY_FOUR(n##3)
#define THOUSAND(n) QUARTER(n##0) QUARTER(n##1) QUARTER(n##2) QUARTER(n##3)

THOUSAND(0) THOUSAND(1) THOUSAND(2) THOUSAND(3)

int twice(int number)
{
	return 2 * number;
}
