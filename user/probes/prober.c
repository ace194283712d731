#include "user/probes/prober.h"

#include <errno.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/vector.h"
#include "user/bpf/programs.h"
#include "user/probes/probed.h"

#define MAX_REQUESTS 65536
#define TIDY_PERIOD SECOND
#define COUNTING_PATIENCE SECOND
#define STOP_PATIENCE (10 * SECOND)

struct request {
	pid_t pid;
	pid_t parent;     /* for a fork */
	uint32_t file_id; /* for a mapping */
	pid_t ended_tid;  /* for an exit */
};

typedef VECTOR(struct request) request_list;

struct prober {
	struct probed probed;

	struct thread thread; /* its lock is for all below */
	request_list requests;
	bool busy;
};

static void serve(struct prober *prober, const request_list *requests)
{
	vector__for_each(requests, request) {
		if (prober->thread.stopping)
			return;
		if (request->file_id)
			probed__add_file(&prober->probed, request->pid, request->file_id);
		else if (request->ended_tid)
			probed__end_thread(&prober->probed, request->pid, request->ended_tid);
		else
			probed__add_child(&prober->probed, request->pid, request->parent);
	}
}

static void run(void *argument)
{
	struct prober *prober = argument;

	pthread_mutex_lock(&prober->thread.lock);
	while (!prober->thread.stopping) {
		request_list requests = prober->requests;
		bool worked = requests.count > 0;

		prober->requests = (request_list){};
		pthread_mutex_unlock(&prober->thread.lock);
		serve(prober, &requests);
		vector__free(&requests);
		worked = worked || probed__tidy(&prober->probed);
		pthread_mutex_lock(&prober->thread.lock);

		prober->busy = prober->requests.count > 0;
		pthread_cond_broadcast(&prober->thread.changed);
		if (!worked && !prober->busy && !prober->thread.stopping)
			thread__wait(&prober->thread, clock__monotonic() + TIDY_PERIOD);
	}
	pthread_mutex_unlock(&prober->thread.lock);
	probed__free(&prober->probed);
}

int prober__start(struct programs *programs, struct binaries *binaries, struct processes *processes,
		  const struct probe_planner *planner, void *context, struct prober **out)
{
	struct prober *prober = malloc(sizeof(*prober));
	int err;

	if (!prober)
		return -ENOMEM;
	*prober = (struct prober){
		.probed = probed__new(programs, binaries, processes, planner, context),
		.thread = THREAD_INITIALIZER,
	};
	err = thread__start(&prober->thread, planner->thread_name, run, prober);
	if (err) {
		free(prober);
		return err;
	}
	*out = prober;
	return 0;
}

void prober__remove_probes(struct prober *prober)
{
	/* Those who still wait for probes get none, and are counted. */
	if (!atomic_exchange(&prober->probed.is_closing, true))
		prober__wait(prober, clock__monotonic() + COUNTING_PATIENCE);
	thread__ask_to_stop(&prober->thread);
}

bool prober__stop(struct prober *prober)
{
	return thread__stop(&prober->thread, STOP_PATIENCE);
}

void prober__free(struct prober *prober)
{
	vector__free(&prober->requests);
	free(prober);
}

static void ask(struct prober *prober, struct request request)
{
	pthread_mutex_lock(&prober->thread.lock);
	if (prober->requests.count < MAX_REQUESTS && !vector__push(&prober->requests, request))
		prober->busy = true;
	else
		prober__on_overflow(prober);
	pthread_cond_broadcast(&prober->thread.changed);
	pthread_mutex_unlock(&prober->thread.lock);
}

void prober__on_mapping(struct prober *prober, pid_t pid, uint32_t file_id)
{
	if (file_id)
		ask(prober, (struct request){ .pid = pid, .file_id = file_id });
}

void prober__on_fork(struct prober *prober, pid_t pid, pid_t parent)
{
	if (programs__is_target(prober->probed.programs, parent))
		ask(prober, (struct request){ .pid = pid, .parent = parent });
}

void prober__on_exit(struct prober *prober, pid_t pid, pid_t tid)
{
	if (tid > 0 && programs__is_target(prober->probed.programs, pid))
		ask(prober, (struct request){ .pid = pid, .ended_tid = tid });
}

void prober__on_overflow(struct prober *prober)
{
	prober->probed.misses[MISS_OVERFLOW]++;
}

int prober__wait(struct prober *prober, uint64_t deadline)
{
	bool busy;

	pthread_mutex_lock(&prober->thread.lock);
	while (prober->busy && thread__wait(&prober->thread, deadline))
		;
	busy = prober->busy;
	prober->probed.has_begun = true;
	pthread_mutex_unlock(&prober->thread.lock);
	return busy || prober->probed.ever_attached ? 0 : prober->probed.refusal;
}

bool prober__ever_attached(const struct prober *prober)
{
	return prober->probed.ever_attached;
}

uint64_t prober__misses(const struct prober *prober, enum probe_miss cause)
{
	return prober->probed.misses[cause];
}
