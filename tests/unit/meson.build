cmocka = dependency('cmocka')

foreach name : [
  'buckets', 'cgroups', 'connections', 'contest', 'demangle', 'encode', 'history', 'holders', 'hybrid', 'insertion',
  'names', 'negotiate', 'options', 'ranking', 'registry', 'report', 'scrapers', 'slot_rows', 'summary', 'text', 'walk',
]
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [exporter, cmocka]))
endforeach
