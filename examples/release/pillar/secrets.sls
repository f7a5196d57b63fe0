# Encrypt a real one: see docs/pillar.md.
db_password: Replace-this-4-real
