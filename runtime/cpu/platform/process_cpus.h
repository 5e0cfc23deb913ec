// Finds the CPUs that the process may run on, which Linux records only for each of its threads.
#ifndef SKATTER_RUNTIME_CPU_PLATFORM_PROCESS_CPUS_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_PROCESS_CPUS_H_

#include <sched.h>

namespace skatter::internal::cpu {

// They are the CPUs of the main thread, as for taskset and numactl, and those of the calling
// thread. But OpenMP pins the main thread to one core if OMP_PROC_BIND or its like tells it to, and
// then they are all the CPUs of OpenMP's places. The set is empty on a machine with over 1024 CPUs.
cpu_set_t ProcessCpus();

// OpenMP's omp_get_num_places, omp_get_place_num_procs and omp_get_place_proc_ids, or nulls.
struct OpenMpPlaces {
  int (*count)();
  int (*num_cpus)(int place);
  void (*cpus)(int place, int* ids);
};

// By default the OpenMP library is the one that the program is linked with, if any. Python loads
// libraries at any time and hides their symbols, so the extension searches for it itself.
using OpenMpFinder = OpenMpPlaces (*)();
void SetOpenMpFinder(OpenMpFinder find);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_PROCESS_CPUS_H_
