"""torch's private operators may change in any release. These tests say which one has."""

import ast
import inspect
from functools import partial
from pathlib import Path

import pytest
import torch

from diffusion.models import kernels
from diffusion.models.hardware import Hardware

ROOT = Path(__file__).parents[3]
PACKS = Hardware.choose("cpu", "int8").uses_int8_kernels
TENSOR_PRIVATES = {name for name in dir(torch.Tensor) if name[0] == "_" and name[-2:] != "__"}


def private_uses(source):
    """Return each name in the source that reaches a private part of torch."""
    nodes, imported = list(ast.walk(ast.parse(source))), []
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported += [(each.asname or each.name, module + each.name) for each in node.names]
    names, meanings, found = [name for _, name in imported], dict(imported), set()
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, rest = ast.unparse(node).split(".", 1)
            names.append(f"{meanings.get(first, first)}.{rest}")
            if node.attr in TENSOR_PRIVATES and ast.unparse(node.value) != "self":
                found.add(f"Tensor.{node.attr}")
    for name in names:
        first, *parts = name.partition("(")[0].split(".")
        private = any(part[:1] == "_" and part[-2:] != "__" for part in parts)
        if first == "torch" and (private or parts[:1] == ["ops"]):
            found.add(name)
    return sorted(name for name in found if not any(o.startswith(f"{name}.") for o in found))


@pytest.mark.parametrize(
    ("kernel", "dtype", "tolerance"),
    [
        ("plain", torch.float32, 1e-5),
        ("plain", torch.bfloat16, 1e-2),
        ("packed", torch.float32, 1e-5),
        ("packed", torch.bfloat16, 1e-2),
        ("packed_float16", torch.float16, 1e-3),
        ("packed_int8", torch.int8, 1e-2),
    ],
    ids=str,
)
def test_each_kernel_gives_a_plain_matrix_product(kernel, dtype, tolerance):
    if kernel != "plain" and not PACKS:
        pytest.skip("this processor has no AVX2")
    if (kernel, dtype) == ("packed", torch.bfloat16) and not kernels.has_cpu_bfloat16():
        pytest.skip("this processor has no bfloat16")
    make = getattr(kernels, kernel)
    operators = ", ".join(private_uses(inspect.getsource(make))) or "functional.linear"
    blame = f"{kernel} is broken in torch {torch.__version__}; it uses {operators}"
    torch.manual_seed(0)
    weight, scale = torch.randint(-63, 64, (70, 48)), 1 / 63 if dtype == torch.int8 else 1
    make = partial(make, scale=scale) if dtype == torch.int8 else make
    for count in (1, 20, 130):
        rows = 2 * torch.rand(count, 48) - 1
        expected = rows @ weight.float().T * scale
        try:
            ours = make(weight.to(dtype))(rows)
        except Exception as error:
            raise AssertionError(blame) from error
        assert (ours.dtype, ours.shape) == (torch.float32, expected.shape), blame
        assert (ours - expected).norm() <= tolerance * expected.norm(), blame


@pytest.mark.skipif(not PACKS, reason="this processor has no AVX2")
def test_torch_can_be_asked_about_bfloat16_whatever_this_processor_has(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    assert kernels.has_cpu_bfloat16() == torch.ops.mkldnn._is_mkldnn_bf16_supported()


def test_no_other_module_uses_a_private_part_of_torch():
    files = [
        f for each in ("diffusion", "lsp_server", "mezzo") for f in (ROOT / each).rglob("*.py")
    ]
    sources = {file.relative_to(ROOT).as_posix(): file.read_text("utf-8") for file in files}
    uses = {name: private_uses(source) for name, source in sources.items() if "torch" in source}
    assert uses.pop("diffusion/models/kernels.py")
    assert not {name: found for name, found in uses.items() if found}


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("import torch\ntorch.ops.aten.mm(a, b)", ["torch.ops.aten.mm"]),
        ("import torch as t\nt._C._nn.linear(a, b)", ["torch._C._nn.linear"]),
        ("import torch._dynamo", ["torch._dynamo"]),
        ("from torch import _int_mm as multiply", ["torch._int_mm"]),
        ("from torch.nn import functional\nfunctional._pad", ["torch.nn.functional._pad"]),
        ("rows.float()._nnz()", ["Tensor._nnz"]),
        ("import torch\nself._values = torch.zeros(1).add_(torch.__version__)", []),
    ],
)
def test_a_private_use_is_found_however_it_is_spelled(source, found):
    assert private_uses(source) == found
