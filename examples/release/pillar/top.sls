base:
  '*': [network, release]
  'web*': [secrets]
  db: [secrets]
