// Threads that share numbered tasks with their caller, and sleep in between.
#pragma once
#include "array.h"
#include "system.h"

class Pool {
  public:
    // The caller counts as one of the `wanted` threads. If the system refuses a thread, the others do its share.
    explicit Pool(uint32_t wanted) {
        if (!helpers.reserve(wanted)) return;
        while (size() < wanted && helpers[helper_count].start<serve>(this)) ++helper_count;
    }

    ~Pool() {
        mutex.lock();
        closing = true;
        mutex.unlock();
        posted.wake_all();
        for (uint32_t helper = 0; helper < helper_count; ++helper) helpers[helper].join();
    }

    uint32_t size() const { return helper_count + 1; }

    // Calls function(task, thread) for each task, starting them in order. `thread` is below size().
    template <class Function>
    void run(uint32_t tasks, const Function& function) {
        const auto call = [](const void* erased, uint32_t task, uint32_t thread) {
            (*static_cast<const Function*>(erased))(task, thread);
        };
        share({call, &function, tasks});
    }

  private:
    struct Work {
        void (*call)(const void* function, uint32_t task, uint32_t thread);
        const void* function;
        uint32_t tasks;
    };

    void share(const Work& new_work) {
        mutex.lock();
        work = new_work;
        next_task = 0;
        mutex.unlock();
        if (work.tasks > 1) posted.wake_all();
        take_tasks(0);
        // Only helpers that joined in are waited for, so one that the system is slow to wake delays nothing.
        mutex.lock();
        while (busy) finished.wait(mutex);
        mutex.unlock();
    }

    void take_tasks(uint32_t thread) {
        const FlushToZero flush;
        for (uint32_t task; (task = __atomic_fetch_add(&next_task, 1, __ATOMIC_RELAXED)) < work.tasks;)
            work.call(work.function, task, thread);
    }

    static void serve(void* argument) {
        Pool& pool = *static_cast<Pool*>(argument);
        pool.mutex.lock();
        const uint32_t thread = ++pool.numbered;
        while (!pool.closing) {
            if (__atomic_load_n(&pool.next_task, __ATOMIC_RELAXED) >= pool.work.tasks) {
                pool.posted.wait(pool.mutex);
                continue;
            }
            ++pool.busy;
            pool.mutex.unlock();
            pool.take_tasks(thread);
            pool.mutex.lock();
            if (--pool.busy == 0) pool.finished.wake_all();
        }
        pool.mutex.unlock();
    }

    Array<Thread> helpers;
    uint32_t helper_count = 0;
    Mutex mutex;
    Condition posted, finished;
    Work work = {};
    uint32_t next_task = 0, busy = 0, numbered = 0;
    bool closing = false;
};
