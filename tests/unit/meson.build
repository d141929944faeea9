cmocka = dependency('cmocka')

foreach name : [
  'buckets', 'cgroups', 'contest', 'encode', 'holders', 'names', 'negotiate', 'options', 'ranking', 'report',
  'scrapers', 'text',
]
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [exporter, cmocka]))
endforeach
