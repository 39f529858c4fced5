"""Symbolic matrix and vector arithmetic on syntax trees."""

from ..syntax import nodes as n
from .budget import UnsupportedError, consume_budget
from .tree_summary import contains_kind, get_free_symbols, summarize_tree

_MAX_MATRIX_EXPONENT = 4
_TRANSPOSE = n.Symbol("T")


def expand_matrix_operations(node: n.Node) -> n.Node:
    """Return `node` with sums, products, small powers and determinants of matrices and tuples expanded.

    Raises `UnsupportedError` if shapes are incompatible or a scalar factor may be a matrix.
    """
    if not contains_kind(node, n.Matrix, n.Tuple):
        return node
    children = node.children()
    expanded_children = list(map(expand_matrix_operations, children))
    if any(expanded_child is not child for expanded_child, child in zip(expanded_children, children, strict=True)):
        node = node.with_children(expanded_children)
    return _expand_root_operation(node)


def expand_vector_components(node: n.Node) -> n.Node:
    """Return `node` with vectors as triples: i, j and k as unit vectors, and others as three new variables each."""

    def convert_to_triple(subnode: n.Node) -> n.Node:
        if not (isinstance(subnode, n.Call) and subnode.name in ("vec", "bold", "hat")):
            return subnode
        name = str(subnode.args[0])
        if name in ("i", "j", "k", "0"):
            return n.Tuple(tuple(n.Number(str(int(name == axis))) for axis in "ijk"))
        return n.Tuple(tuple(n.Symbol(f"({name}){axis}") for axis in "₁₂₃"))

    return expand_matrix_operations(n.rewrite_tree(node, convert_to_triple))


def get_entries(node: n.Node) -> tuple[n.Node, ...] | None:
    """Return the entries of a matrix or tuple in row-major order, or None for another `node`."""
    return node.entries if isinstance(node, n.Matrix) else node.items if isinstance(node, n.Tuple) else None


def get_shape(node: n.Node) -> tuple[int, int]:
    """Return the row and column counts of `node`. A tuple is a column vector."""
    column_count = node.columns if isinstance(node, n.Matrix) else 1
    return len(get_entries(node) or ()) // column_count, column_count


def _make_array_like(template: n.Node, elements: list[n.Node]) -> n.Node:
    consume_budget(sum(summarize_tree(element).node_count for element in elements))
    array = n.Matrix(tuple(elements), template.columns) if isinstance(template, n.Matrix) else n.Tuple(tuple(elements))
    return n.set_source_info(array, span=template.span)


def _expand_root_operation(node: n.Node) -> n.Node:
    arrays = [child for child in node.children() if get_entries(child)]
    if not arrays:
        return node
    first_array, elements = arrays[0], get_entries(arrays[0]) or ()
    match node:
        case n.Negative():
            return _make_array_like(first_array, [n.Negative(element) for element in elements])
        case n.Sum(terms) if len(arrays) == len(terms) and len(set(map(get_shape, terms))) == 1:
            return _make_array_like(
                first_array,
                [n.Sum(column) for column in zip(*(get_entries(term) or () for term in terms), strict=True)],
            )
        case n.Quotient(numerator, denominator) if arrays == [numerator]:
            return _make_array_like(first_array, [n.Quotient(element, denominator) for element in elements])
        case n.Product(factors):
            result = factors[0]
            for factor in factors[1:]:
                result = _multiply_operands(result, factor)
            return result
        case n.Power(n.Matrix() as base, exponent) if exponent == _TRANSPOSE:
            return n.Matrix(
                tuple(element for column in zip(*base.iter_rows(), strict=True) for element in column),
                get_shape(base)[0],
            )
        case n.Power(n.Matrix(), n.Number(digits)) if digits in map(str, range(1, _MAX_MATRIX_EXPONENT + 1)):
            return _expand_root_operation(n.Product((first_array,) * int(digits)))
        case n.Call("det", (n.Matrix() as matrix,)) if len(set(get_shape(matrix))) == 1:
            return _expand_determinant(list(matrix.iter_rows()))
        case n.Call("cross", (left, right)) if get_shape(left) == get_shape(right) == (3, 1):
            return _multiply_operands(left, right).other or node
        case n.Call("abs" | "norm", _) if 1 in get_shape(first_array) and not get_free_symbols(first_array):
            return n.Call(
                "sqrt", (n.Sum(tuple(n.Power(n.Call("abs", (element,)), n.Number("2")) for element in elements)),)
            )
    return node


def _multiply_operands(left: n.Node, right: n.Node) -> n.Node:
    left_entries, right_entries = get_entries(left), get_entries(right)
    if left_entries is None or right_entries is None:
        scalar, array = (left, right) if left_entries is None else (right, left)
        if any((name[0].isupper() and name[:2] != "C_") or name[0] == "\\" for name in get_free_symbols(scalar)):
            raise UnsupportedError("a letter here may stand for a matrix or a vector")
        elements = left_entries or right_entries
        return (
            _make_array_like(array, [n.Product((scalar, element)) for element in elements])
            if elements
            else n.Product((left, right))
        )
    (row_count, left_column_count), (right_row_count, column_count) = get_shape(left), get_shape(right)
    if left_column_count == right_row_count:
        dot_products = (
            _make_dot_product(
                left_entries[row * left_column_count : (row + 1) * left_column_count],
                right_entries[column::column_count],
            )
            for row in range(row_count)
            for column in range(column_count)
        )
        return (
            _make_array_like(n.Matrix((), column_count), list(dot_products))
            if row_count * column_count > 1
            else next(dot_products)
        )
    if len(left_entries) != len(right_entries) or left_column_count != 1 or column_count != 1:
        raise UnsupportedError("these shapes cannot be multiplied")
    if len(left_entries) != 3:
        return _make_dot_product(left_entries, right_entries)
    cross_product = [
        _expand_determinant([(left_entries[k - 2], left_entries[k - 1]), (right_entries[k - 2], right_entries[k - 1])])
        for k in range(3)
    ]
    return n.set_source_info(
        _make_dot_product(left_entries, right_entries), other=_make_array_like(left, cross_product)
    )


def _make_dot_product(left: tuple[n.Node, ...], right: tuple[n.Node, ...]) -> n.Node:
    return n.Sum(tuple(n.Product(pair) for pair in zip(left, right, strict=True)))


def _expand_determinant(rows: list[tuple[n.Node, ...]]) -> n.Node:
    if len(rows) == 1:
        return rows[0][0]
    consume_budget(20 * len(rows))
    minors = (_expand_determinant([row[:k] + row[k + 1 :] for row in rows[1:]]) for k in range(len(rows)))
    terms = (n.Product(pair) for pair in zip(rows[0], minors, strict=True))
    return n.Sum(tuple(n.Negative(term) if k % 2 else term for k, term in enumerate(terms)))
