custom_target(
  input: 'recorder.bpf.c',
  output: 'recorder.o',
  depfile: 'recorder.d',
  command: bpf_compile,
  build_by_default: true,
)
executable('recorder', 'recorder.c', dependencies: libbpf)
executable('mix', 'mix.c')
