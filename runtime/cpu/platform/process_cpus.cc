#include "runtime/cpu/platform/process_cpus.h"

#include <unistd.h>

#include <cstdlib>
#include <initializer_list>

// They are weak, and so null in a program without OpenMP.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] int omp_get_num_places();
[[gnu::weak, gnu::visibility("default")]] int omp_get_place_num_procs(int place);
[[gnu::weak, gnu::visibility("default")]] void omp_get_place_proc_ids(int place, int* ids);
}

namespace skatter::internal::cpu {
namespace {

constinit OpenMpFinder find_openmp = []() -> OpenMpPlaces {
  return {omp_get_num_places, omp_get_place_num_procs, omp_get_place_proc_ids};
};

// A question starts up an OpenMP library that may never be used, so none is asked without cause.
bool OpenMpMayPinThreads() {
  for (const char* name : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}) {
    if (std::getenv(name) != nullptr) return true;
  }
  return false;
}

void AddPlaces(const OpenMpPlaces& places, cpu_set_t& cpus) {
  if (places.count == nullptr || places.num_cpus == nullptr || places.cpus == nullptr) return;
  for (int place = places.count() - 1; place >= 0; --place) {
    int ids[CPU_SETSIZE];
    const int count = places.num_cpus(place);
    if (count > CPU_SETSIZE) continue;
    places.cpus(place, ids);
    for (int i = 0; i < count; ++i) CPU_SET(ids[i], &cpus);
  }
}

}  // namespace

[[gnu::cold]] cpu_set_t ProcessCpus() {
  cpu_set_t cpus = {};
  if (OpenMpMayPinThreads()) AddPlaces(find_openmp(), cpus);
  if (CPU_COUNT(&cpus) > 0) return cpus;
  for (const pid_t thread : {getpid(), 0}) {
    cpu_set_t own;
    if (sched_getaffinity(thread, sizeof(own), &own) == 0) CPU_OR(&cpus, &cpus, &own);
  }
  return cpus;
}

void SetOpenMpFinder(OpenMpFinder find) { find_openmp = find; }

}  // namespace skatter::internal::cpu
