"""The theorem engine: graph attention over the parsed tree, its quantities and the knowledge points."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch_geometric.nn import BatchNorm, GATConv, global_mean_pool

from ...syntax import nodes as n
from ..config import LEVEL_COUNT, Config
from ..data.calculator import try_parse_tree
from ..data.words import Word
from ..networks import copy_to_device

_NODE_TYPES = (n.Number, n.Symbol, n.Sum, n.Negative, n.Product, n.Quotient, n.Relation)
_MAX_PREDICTED_POINTS = 3


class TheoremEngine(nn.Module):
    """A graph attention network that predicts a question's difficulty level and knowledge points."""

    def __init__(self, config: Config, point_count: int) -> None:
        super().__init__()
        width, head_count = config.width, config.graph_heads
        self.point_offset = 2 * len(_NODE_TYPES)
        self.nodes = nn.Embedding(self.point_offset + point_count, width)
        self.layers = nn.ModuleList(
            GATConv(width, width // head_count, head_count, add_self_loops=False) for _ in range(config.graph_layers)
        )
        self.norms = nn.ModuleList(BatchNorm(width, allow_single_element=True) for _ in range(config.graph_layers))
        self.points, self.level = nn.Linear(width, max(point_count, 1)), nn.Linear(width, LEVEL_COUNT)
        self.point_count = point_count

    def forward(
        self,
        symbol_states: Tensor,
        numbers: Sequence[list[Word]],
        formulas: Sequence[str],
        points: Sequence[Sequence[int]],
    ) -> Tensor:
        """Return one pooled graph vector per question.

        Symbol 0, the unknown, has an edge to each quantity, each knowledge point and the root of the formula's tree.
        """
        feature_indices: list[int] = []  # per node, its row in the flattened symbols plus embeddings
        graph_ids: list[int] = []
        edges: list[tuple[int, int]] = []
        embedding_offset = symbol_states.shape[0] * symbol_states.shape[1]
        for row, (row_numbers, formula, row_points) in enumerate(zip(numbers, formulas, points, strict=True)):
            unknown_node = len(feature_indices)
            feature_indices += [row * symbol_states.shape[1] + index for index in range(len(row_numbers) + 1)]
            feature_indices += [embedding_offset + self.point_offset + point for point in row_points]
            edges += [(unknown_node, node) for node in range(unknown_node + 1, len(feature_indices))]
            queue = [(tree, unknown_node, False)] if (tree := try_parse_tree(formula)) else []
            for subtree, parent, is_later_child in queue:
                node = len(feature_indices)
                type_index = _NODE_TYPES.index(type(subtree)) if type(subtree) in _NODE_TYPES else 0
                # `is_later_child` distinguishes a divisor from a dividend.
                feature_indices.append(embedding_offset + 2 * type_index + is_later_child)
                edges.append((parent, node))
                if isinstance(subtree, n.Number):
                    edges += [
                        (node, unknown_node + index)
                        for index, word in enumerate(row_numbers, 1)
                        if word.value == subtree.text
                    ]
                queue += [(child, node, index > 0) for index, child in enumerate(subtree.children())]
            graph_ids += [row] * (len(feature_indices) - unknown_node)
        states = torch.cat([symbol_states.flatten(0, 1), self.nodes.weight])[
            copy_to_device(symbol_states.device, feature_indices)
        ]
        edges += [(end, start) for start, end in edges] + [(node, node) for node in range(len(feature_indices))]
        edge_index = copy_to_device(symbol_states.device, edges).T
        for layer, norm in zip(self.layers, self.norms, strict=True):
            states = states + nn.functional.elu(norm(layer(states, edge_index)))
        pooled: Tensor = global_mean_pool(states, copy_to_device(symbol_states.device, graph_ids), len(symbol_states))
        return pooled

    def predict_labels(self, pooled: Tensor) -> tuple[list[int], list[list[int]]]:
        """Return each question's level, and its top knowledge points with at least half the highest probability."""
        top_points = self.points(pooled).softmax(-1).topk(min(_MAX_PREDICTED_POINTS, self.point_count))
        points = top_points.indices.masked_fill(top_points.values < top_points.values[:, :1] / 2, -1)
        rows = torch.cat([self.level(pooled).argmax(-1, keepdim=True), points], 1).tolist()
        return [row[0] for row in rows], [[point for point in row[1:] if point >= 0] for row in rows]

    def compute_loss(self, pooled: Tensor, levels: Sequence[int], points: Sequence[Sequence[int]]) -> Tensor:
        """Return the knowledge point loss plus the level loss. `pooled` must come from graphs built without points."""
        point_logits = self.points(pooled)
        target_distribution = torch.zeros(point_logits.shape)
        for row, row_points in enumerate(points):
            target_distribution[row, list(row_points)] = 1 / max(len(row_points), 1)
        level_loss = nn.functional.cross_entropy(self.level(pooled), copy_to_device(pooled.device, levels))
        return (
            nn.functional.cross_entropy(point_logits, copy_to_device(pooled.device, target_distribution)) + level_loss
        )
