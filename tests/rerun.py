"""`python -m tests.rerun CHAPTER`: run it, then go back to each teaching cell, as a learner does.

Each goes in a fork of its own, since rerunning the earlier cells would put their names back.
It lists the cells that then fail, or show something else. Each kernel that it runs must also
compile as C++.
"""

import gc
import os
import sys

import nbformat
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

from tests.cuda_cpp.compiling import compiled_as_cpp


def shown(shell, source):
    with capture_output() as captured:
        result = shell.run_cell(source, store_history=True)
    if not result.success:
        return repr(result.error_before_exec or result.error_in_exec)
    return "".join([captured.stdout, *(out.data.get("text/plain", "") for out in captured.outputs)])


def new_shell():
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.displayhook.write_output_prompt = lambda: None  # Out[7] differs each time
    shell.display_formatter.active_types = ["text/plain"]
    shell.display_formatter.mimebundle_formatter.for_type_by_name(
        "gemm.plots.style", "Figure", lambda figure, **_: {}
    )  # its description will do, and drawing it is slow
    return shell


def main(path):
    shell, cells = new_shell(), nbformat.read(path, 4).cells
    closing = next(n for n, cell in enumerate(cells) if cell.source.startswith("## Exercises"))
    with compiled_as_cpp():
        first = {n: shown(shell, c.source) for n, c in enumerate(cells) if c.cell_type == "code"}
    gc.freeze()  # or a collection in a fork copies all of its parent's memory
    failed = 0
    for number in (number for number in first if number < closing):
        if os.fork() == 0:
            source, before = cells[number].source, first[number]
            if (again := shown(shell, source)) != before:
                print(
                    f"cell {number}:\n{source[:200]}\nfirst: {before}\nagain: {again}\n", flush=True
                )
            os._exit(again != before)
        failed += os.wait()[1] != 0
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
