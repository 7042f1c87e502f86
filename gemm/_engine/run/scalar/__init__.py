"""Run a long loop that few threads are in as plain Python, one thread after another.

An instruction costs the evaluator about as much for one lane as for a thousand. So `printer` turns
the loop into a Python function over the numbers of `values` and the arrays of `memory`, and
`runner` calls it for each `thread`. The function stops at whatever it cannot do or log itself, and
the evaluator goes on from that very instruction. So findings are made in one place.
"""
