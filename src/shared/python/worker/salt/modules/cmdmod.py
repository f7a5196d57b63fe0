"""Grain modules import this, since in Salt they have no `__salt__`."""

from salina.own import Function

run = _run_quiet = Function("cmd.run")
run_all = _run_all_quiet = Function("cmd.run_all")
retcode = _retcode_quiet = Function("cmd.retcode")
run_stdout, run_stderr, shell = Function("cmd.run_stdout"), Function("cmd.run_stderr"), Function("cmd.shell")
