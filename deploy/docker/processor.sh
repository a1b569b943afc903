# Names a family of processors for numba, so that code compiled on one machine is used on others.
# The generic family is slower, so it is only for those without AVX2, such as ARM's.
export NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=
for feature in avx2 bmi2 f16c fma movbe; do
    grep -qsw "$feature" /proc/cpuinfo || NUMBA_CPU_NAME=generic
done
