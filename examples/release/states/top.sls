base:
  lb: [balancer]
  'web*': [shop]
  db: [database, migrations]
