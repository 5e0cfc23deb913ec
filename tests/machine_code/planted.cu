// Kernels that each break a rule of machine_code_test.py, to show that its checks can fail.

__global__ void Clean(const uint4* from, uint4* to) { to[threadIdx.x] = from[threadIdx.x]; }

__global__ void IndexesAnArray(const int* from, int* to) {
  int values[1024];
  for (int i = 0; i < from[0]; ++i) values[i] = from[i] * i;
  *to = values[from[1]];
}

__global__ void LoadsNarrowly(const unsigned* from, uint4* to) {
  *to = {from[0], from[1], from[2], from[3]};
}

__global__ void StoresNarrowly(const uint4* from, unsigned* to) {
  const uint4 pack = *from;
  *to = pack.x ^ pack.y ^ pack.z ^ pack.w;
}

__global__ void Approximates(const float* from, float* to) { *to = __sinf(*from); }

template <typename T>
__global__ void AddsAtomically(const T* from, T* to) {
  atomicAdd(to, from[threadIdx.x]);
}

template <typename T>
__global__ void Fuses(const T* from, T* to) {
  *to += from[0] * from[1];
}

// With no rounding mode in the PTX, the driver is free to fuse.
template <typename T>
__global__ void MayFuse(const T* from, T* to) {
  *to = from[0] * from[1];
}

template __global__ void AddsAtomically(const int*, int*);
template __global__ void AddsAtomically(const float*, float*);
template __global__ void AddsAtomically(const double*, double*);
template __global__ void Fuses(const float*, float*);
template __global__ void Fuses(const double*, double*);
template __global__ void MayFuse(const float*, float*);
