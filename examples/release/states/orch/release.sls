migrate:
  salt.state:
    - tgt: db
    - sls: migrations
    - pillar: {version: {{ pillar.version }}}

deploy:
  salt.state:
    - tgt: web*
    - sls: shop
    - pillar: {version: {{ pillar.version }}}
    - canary: 1
    - batch: 1
    - before_batch: orch.drain
    - health_check: curl -fsS http://127.0.0.1:8080/
    - undo_on_failure: True
    - after_batch: orch.undrain
    - require: [salt: migrate]
