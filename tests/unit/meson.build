cmocka = dependency('cmocka')

foreach name : ['buckets', 'cgroups', 'encode', 'holders', 'names', 'negotiate', 'options', 'ranking', 'report', 'text']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [exporter, cmocka]))
endforeach
