from pathlib import Path

import pytest

from gemm import ptx
from gemm.ptx import cuts
from tools.ptx_cuts import between, loop, only, span
from tools.ptx_recipes import RECIPES
from tools.refresh_ptx import differences

MODULE = """
// a comment; with a semicolon
.visible .entry kernel(.param .u64 a)
{
	.reg .f32 	%f<3>;
	mov.f32 	%f1, 0f00000000;
$outer:
	bar.sync 	0;
$inner:
	.pragma "nounroll";
	ld.shared.v2.f32 	{%f2, %f3},
		[%r1];
	fma.rn.f32 	%f1, %f2, %f3, %f1;
	@%p1 bra 	$inner;
	bar.sync 	0;
	@!%p2 bra 	$outer;
	ret;
}
"""


def test_every_recipe_is_shipped_and_nothing_else():
    assert {path.stem for path in Path(ptx.__file__).parent.glob("*.ptx")} == set(RECIPES)
    assert all(ptx.excerpt(name).title == recipe.title for name, recipe in RECIPES.items())


@pytest.mark.compiler
@pytest.mark.slow
def test_the_real_compiler_agrees_with_every_excerpt(python):
    done = python("-m", "tools.refresh_ptx", "--check", NUMBA_ENABLE_CUDASIM="0")
    assert done.stdout.splitlines() == [f"{name}: holds" for name in RECIPES]


@pytest.mark.parametrize(
    ("name", "impostor"),
    [
        ("naive", "naive-unsigned"),
        ("naive-unsigned", "naive-while"),
        ("naive-step", "naive-float64"),
        ("register-unrolled", "register-rolled"),
    ],
)
def test_another_kernels_code_does_not_hold(name, impostor):
    assert differences(ptx.excerpt(name), ptx.excerpt(impostor), RECIPES[name])


def test_order_and_registers_may_change_but_not_the_length():
    shipped = ptx.excerpt("naive")
    renamed = tuple(line.replace("%rd", "%x") for line in reversed(shipped.instructions))
    longer = shipped.instructions + ("add.s64 %rd1, %rd1, 1;",) * 40
    assert not differences(shipped, ptx.Excerpt("", "", renamed), RECIPES["naive"])
    assert differences(shipped, ptx.Excerpt("", "", longer), RECIPES["naive"])


def test_cuts():
    lines = cuts.body(MODULE)

    def opcodes(cut):
        return [line.split()[0] for line in cuts.without_labels(cut(lines))]

    assert opcodes(loop("fma")) == ["ld.shared.v2.f32", "fma.rn.f32", "@%p1"]
    assert opcodes(between("bar"))[-2:] == ["@%p1", "bar.sync"]
    assert opcodes(span("ld.", "fma")) == ["ld.shared.v2.f32", "fma.rn.f32"]
    assert only("ld.")(lines) == ["ld.shared.v2.f32 {%f2, %f3}, [%r1];"]
    with pytest.raises(ValueError, match="no loop"):
        loop("mov")(lines)


def test_counting_matches_whole_parts_of_an_opcode():
    code = ptx.Excerpt("", "", tuple(cuts.without_labels(cuts.body(MODULE))))
    assert len(code) == 8
    counts = [code.count(name) for name in ("fma.f32", "ld.shared", "ld.global", "bra", "b", "ret")]
    assert counts == [1, 1, 0, 2, 0, 1]
    assert code.count("fma", "f32") == 3


def test_a_long_excerpt_shows_its_start_and_slices():
    code = ptx.excerpt("register-unrolled")
    assert repr(code).endswith(f"and {len(code) - 32} more instructions")
    assert repr(code[40:43]).splitlines()[2:] == list(code.instructions[40:43])


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match=r"no excerpt '\.\./naive'.*naive-step"):
        ptx.excerpt("../naive")
