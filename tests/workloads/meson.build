# Every program built in this directory is also packed into the guests.
executable('guest_agent', '../harness/agent.c', c_args: '-D_GNU_SOURCE')
executable('burn', 'burn.c', dependencies: libbpf)
executable('nest', 'nest.c', c_args: '-D_GNU_SOURCE', include_directories: top, dependencies: libbpf)

executable(
  'workload',
  files(
    'block.c',
    'cgroups.c',
    'crypt.c',
    'disk.c',
    'inherit.c',
    'late.c',
    'packets.c',
    'pingpong.c',
    'serve.c',
    'sleep.c',
    'spin.c',
    'threads.c',
    'workload.c',
  ),
  c_args: '-D_GNU_SOURCE',
  dependencies: dependency('threads'),
)
