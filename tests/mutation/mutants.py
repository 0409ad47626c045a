"""Small faults, put into a module's syntax tree one at a time."""

import ast
import copy
from dataclasses import dataclass

SWAPS = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
OPPOSITES = {"any": "all", "all": "any", "min": "max", "max": "min"}
#: To compare a thing with itself is the classic way to a false `exact`.
OTHER_SIDE = {"loaded": "saved", "new": "old", "after": "before", "other": "tensor"}


@dataclass(frozen=True)
class Mutant:
    module: str
    function: str
    tree: ast.Module
    node: ast.AST
    replacement: ast.AST

    def __str__(self):
        before, after = (ast.unparse(n).splitlines()[0] for n in (self.node, self.replacement))
        return f"{self.module.rpartition('.')[2]}.{self.function}: {before} -> {after}"

    def compile(self):
        """This changes the tree, so it is for a process that runs no other mutant."""
        mutant = self

        class Swap(ast.NodeTransformer):
            def visit(self, node):
                return mutant.replacement if node is mutant.node else self.generic_visit(node)

        return compile(ast.fix_missing_locations(Swap().visit(self.tree)), self.module, "exec")


def mutants_of(module, source, spared):
    """`spared` names the functions to leave alone."""
    tree = ast.parse(source)
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef) and function.name not in spared:
            for node in _nodes_in(function.body):
                for replacement in _replacements(node):
                    yield Mutant(module, function.name, tree, node, replacement)


def _nodes_in(parents):
    for node in parents:
        is_guard = isinstance(node, ast.keyword) and node.arg == "strict"  # of a zip
        if not (is_guard or isinstance(node, ast.FunctionDef | ast.JoinedStr)):
            yield node
            yield from _nodes_in(ast.iter_child_nodes(node))


def _replacements(node):
    match node:
        case ast.Compare(ops=[operator]):
            yield _with(node, ops=[SWAPS[type(operator)]()])
            if ast.dump(alike := _one_sided(node)) != ast.dump(node):
                yield alike
        case ast.BoolOp(values=values):
            # To drop the [] of `part or []` could only raise, never misjudge.
            for position in range(len(values) - (ast.unparse(values[-1]) in ("[]", "()", "{}"))):
                rest = values[:position] + values[position + 1 :]
                yield _with(node, values=rest) if len(rest) > 1 else rest[0]
        case ast.UnaryOp(op=ast.Not()):
            yield node.operand
        case ast.If() | ast.IfExp():
            yield from (_with(node, test=ast.Constant(always)) for always in (False, True))
        case ast.Call(func=ast.Name(id=name)) if name in OPPOSITES:
            yield _with(node, func=ast.Name(OPPOSITES[name], ast.Load()))
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield ast.Constant(value + 1)
        case ast.Expr(value=ast.Yield() | ast.YieldFrom() | ast.Call()) | ast.AugAssign():
            yield ast.Pass()
        case ast.Break() | ast.Raise():
            yield ast.Pass()


def _one_sided(comparison):
    changed = copy.deepcopy(comparison)
    for name in (node for node in ast.walk(changed) if isinstance(node, ast.Name)):
        name.id = OTHER_SIDE.get(name.id, name.id)
    return changed


def _with(node, **parts):
    changed = copy.copy(node)
    vars(changed).update(parts)
    return changed
