#include "user/top/layout.h"

#include <limits.h>

#include "base/macros.h"
#include "base/metric.h"
#include "user/formats/quantity.h"
#include "user/top/panes.h"

/* With fewer lines than this, only the pane that has the focus is shown. */
#define LEAST_FOR_ALL_PANES 12

static const char *const help[] = {
	"Up Down j k   move; also PgUp, PgDn, Home and End",
	"Tab           go to the next table",
	"Enter Right   choose the process; go to the callers; go to that function",
	"Left          go back",
	"/             filter the processes or the functions by a part of the name",
	"Esc           drop the filter, then the chosen process",
	"o             order the functions by self, total or name",
	"c             show the function's callers, callees or lines",
	"m             only my own code, with the cost of the libraries that it calls",
	"i             list inlined functions apart from those that they are in",
	"g             group processes by name",
	"w             show the last 10 s, the last minute or the last refresh",
	"e             show the next event, if -e gave several",
	"p Space       pause, or go on",
	"s             save these samples as a profile",
	"l             read the log",
	"q Ctrl-C      quit",
	"",
	"SELF is spent in the function, and TOTAL in it and all that it calls.",
	"Both are shares of the chosen processes. Your own code is in bold.",
	"A cut stack lacks outer frames, so their totals are too low.",
};

static void draw_badge(struct canvas *canvas, const char *text)
{
	canvas__print(canvas, STYLE_BOLD | STYLE_REVERSE, "%s", text);
	canvas__print(canvas, STYLE_PLAIN, " ");
}

static void draw_title(const struct view *view, struct canvas *canvas)
{
	const struct scope *scope = &view->scope;
	uint64_t duration = view->tables.window.duration;

	if (view->is_paused)
		draw_badge(canvas, "PAUSED");
	if (view->has_ended)
		draw_badge(canvas, "ENDED");
	canvas__print(canvas, STYLE_BOLD, "%s", event__description(scope->event)->title);
	if (duration && !event__is_level(scope->event))
		canvas__print(canvas, STYLE_PLAIN, ", %s", window__describe(duration).text);
	canvas__print(canvas, STYLE_PLAIN, ": %s", scope__title(scope, view->title).text);
}

static enum reason worst_reason(const struct tables *tables)
{
	enum reason worst = REASON_NONE + 1;

	for (enum reason reason = worst; reason < REASON_COUNT; reason++)
		if (tables->cost_by_reason[reason] > tables->cost_by_reason[worst])
			worst = reason;
	return worst;
}

/* What is wrong comes first, so that no window is too narrow for it. */
static void draw_counts(const struct view *view, struct canvas *canvas)
{
	const struct tables *tables = &view->tables;
	const char *counted = event__description(view->scope.event)->count_type.name;
	const char *plural = strrchr(counted, '_') ? strrchr(counted, '_') + 1 : counted;
	uint64_t cut = tables->cost - tables->cost_by_reason[REASON_NONE];
	uint64_t unread = view->messages.warnings - view->warnings_read;
	enum reason worst = worst_reason(tables);

	if (view->is_out_of_memory)
		canvas__print(canvas, STYLE_WARNING, "out of memory: rows are missing; ");
	if (tables->window.lost)
		canvas__print(canvas, STYLE_WARNING, "%s lost; ",
			      quantity__count(tables->window.lost).text);
	if (cut)
		canvas__print(canvas, STYLE_WARNING, "%s cut (%s%s); ",
			      quantity__share(cut, tables->cost).text, reason__name(worst),
			      tables->cost_by_reason[worst] < cut ? " and more" : "");
	if (unread && view->page != PAGE_LOG)
		canvas__print(canvas, STYLE_WARNING, "%s (press l); ",
			      quantity__count_of(unread, "warning").text);
	if (!tables->window.count) {
		canvas__print(canvas, STYLE_PLAIN, "waiting for the first samples");
		return;
	}
	canvas__print(canvas, STYLE_PLAIN, "%s %.*s%s%s", quantity__count(tables->count).text,
		      (int)strlen(plural) - (tables->count == 1), plural, cut ? "" : ", none cut",
		      tables->window.lost || metric__sum("alloc_missed", NULL) ? ""
									       : ", none lost");
}

static void draw_footer(const struct view *view, struct canvas *canvas)
{
	const struct messages *messages = &view->messages;

	if (view->typing) {
		canvas__print(canvas, STYLE_BOLD, "/%s", view->typing);
		canvas__print(canvas, STYLE_REVERSE, " ");
		canvas__print(canvas, STYLE_PLAIN, "  Enter keeps it, Esc drops it");
	} else if (view->page != PAGE_TABLES) {
		canvas__print(canvas, STYLE_PLAIN, "Up and Down scroll; any other key goes back");
	} else if (messages->count > view->messages_seen) {
		const struct message *last = messages__at(messages, messages->count - 1);

		canvas__put(canvas, last->is_warning ? STYLE_WARNING : STYLE_BOLD, INT_MAX,
			    last->text);
	} else {
		canvas__print(
			canvas, STYLE_PLAIN,
			"? help  q quit  Tab table  Enter choose  / filter  o order  p pause  "
			"s save");
	}
}

/* Text that is wrapped, of which the lines from `top` on are drawn. */
struct pager {
	struct canvas *canvas;
	int first, height;
	size_t top, line_count;
};

static const char *line_end(const char *text, int width)
{
	const char *end = canvas__fit(text, MAX(width, 2));
	const char *space = *end ? memrchr(text, ' ', (size_t)(end - text) + 1) : NULL;

	return space && space > text ? space : end;
}

static void add_paragraph(struct pager *pager, unsigned int style, const char *text)
{
	do {
		const char *end = line_end(text, pager->canvas->columns);
		size_t line = pager->line_count++;

		if (line >= pager->top && line - pager->top < (size_t)pager->height) {
			canvas__start_line(pager->canvas, pager->first + (int)(line - pager->top));
			canvas__print(pager->canvas, style, "%.*s", (int)(end - text), text);
		}
		text = end + strspn(end, " ");
	} while (*text);
}

static void add_page(const struct view *view, struct pager *pager)
{
	const struct messages *messages = &view->messages;
	uint64_t first = messages->count - MIN(messages->count, MESSAGES_KEPT);

	if (view->page == PAGE_HELP) {
		for (size_t i = 0; i < ARRAY_SIZE(help); i++)
			add_paragraph(pager, STYLE_PLAIN, help[i]);
		return;
	}
	if (first)
		add_paragraph(pager, STYLE_BOLD, "The lines before these are only on stderr.");
	if (!messages->count)
		add_paragraph(pager, STYLE_PLAIN, "Nothing has been logged.");
	for (uint64_t number = first; number < messages->count; number++) {
		const struct message *message = messages__at(messages, number);

		add_paragraph(pager, message->is_warning ? STYLE_WARNING : STYLE_PLAIN,
			      message->text);
	}
}

static void draw_page(struct view *view, struct canvas *canvas, int first, int height)
{
	struct cursor_in_list *scroll = &view->page_scroll;
	struct pager measure = { .canvas = canvas };

	add_page(view, &measure);
	scroll->height = (size_t)height;
	scroll->top =
		MIN(scroll->top, measure.line_count - MIN(measure.line_count, scroll->height));
	add_page(view, &(struct pager){ canvas, first, height, scroll->top, 0 });
}

static void draw_panes(struct view *view, struct canvas *canvas, int first, int height)
{
	int for_processes = MAX(height / (view->focus == PANE_PROCESSES ? 2 : 4), 3);
	int detail = MAX(height / (view->focus == PANE_DETAIL ? 2 : 4), 3);
	int processes = (int)MIN(1 + view__row_count(view, PANE_PROCESSES), (size_t)for_processes);

	if (height < LEAST_FOR_ALL_PANES) {
		panes__draw(view, canvas, view->focus, first, height);
		return;
	}
	panes__draw(view, canvas, PANE_PROCESSES, first, processes);
	panes__draw(view, canvas, PANE_FUNCTIONS, first + processes, height - processes - detail);
	panes__draw(view, canvas, PANE_DETAIL, first + height - detail, detail);
}

/* As the window shrinks, the footer goes first, then the title, and the counts never. */
void layout__draw(struct view *view, struct canvas *canvas)
{
	bool has_footer = canvas->rows > (view->typing ? 1 : 4);
	int first = 0, height;

	if (canvas->rows > 2) {
		canvas__start_line(canvas, first++);
		draw_title(view, canvas);
	}
	canvas__start_line(canvas, first++);
	draw_counts(view, canvas);
	height = canvas->rows - first - has_footer;
	if (height > 0 && view->page == PAGE_TABLES)
		draw_panes(view, canvas, first, height);
	else if (height > 0)
		draw_page(view, canvas, first, height);
	if (has_footer) {
		canvas__start_line(canvas, canvas->rows - 1);
		draw_footer(view, canvas);
	}
}
