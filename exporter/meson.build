exporter_sources = files(
  'base/clock.c',
  'base/file.c',
  'base/gzip.c',
  'base/log.c',
  'base/options.c',
  'base/parse.c',
  'base/ranking.c',
  'base/suggest.c',
  'base/target_spec.c',
  'cgroup/hierarchy.c',
  'cgroup/identity.c',
  'cgroup/kubelet.c',
  'cgroup/layout.c',
  'cgroup/walk.c',
  'collectors/function/attach.c',
  'collectors/function/match.c',
  'collectors/function/targets.c',
  'collectors/function/user_target.c',
  'collectors/hardirq/irq_name.c',
  'collectors/sched/by_task.c',
  'collectors/sched/cgroups.c',
  'collectors/sched/culprits.c',
  'collectors/sched/stalls.c',
  'collectors/stacks/encode.c',
  'collectors/stacks/name.c',
  'collectors/stacks/parameters.c',
  'collectors/stacks/record.c',
  'collectors/stacks/sites.c',
  'commands/check.c',
  'commands/command_line.c',
  'commands/flags.c',
  'commands/page.c',
  'commands/report/growth.c',
  'commands/report/print.c',
  'commands/report/report.c',
  'commands/routes.c',
  'commands/serve.c',
  'commands/systemd.c',
  'commands/ticker.c',
  'http/connections.c',
  'http/listen.c',
  'http/message.c',
  'http/negotiate.c',
  'http/server.c',
  'loader/cgroup_slots.c',
  'loader/filter.c',
  'loader/health.c',
  'loader/kernel.c',
  'loader/object.c',
  'loader/object_stats.c',
  'loader/privileges.c',
  'loader/rows.c',
  'registry/process_metrics.c',
  'registry/registry.c',
  'registry/selection.c',
  'registry/self_metrics.c',
  'symbols/elf_file.c',
  'symbols/kallsyms.c',
  'symbols/processes.c',
  'symbols/resolver.c',
)
if has_web_config
  exporter_sources += files('http/web/auth.c', 'http/web/config.c', 'http/web/tls.c', 'http/web/web.c')
else
  exporter_sources += files('http/web/absent.c')
endif
foreach name : collectors
  exporter_sources += files('collectors' / name + '.c')
endforeach

page = custom_target(
  input: 'commands/page.html',
  output: 'page.inc',
  command: [find_program('../scripts/embed'), '@INPUT@'],
  capture: true,
)

# All but main, so that the tests can link it.
exporter = declare_dependency(
  link_with: static_library(
    'exporter',
    exporter_sources,
    metrics_sources,
    skeletons,
    page,
    revision,
    include_directories: top,
    implicit_include_directories: false,
    dependencies: libraries,
  ),
  include_directories: top,
  dependencies: libraries,
)
