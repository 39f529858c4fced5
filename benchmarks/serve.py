"""Serve a model with 8-bit weights and activations, for the benchmarks that need a 3B model on one CPU core.

Each layer's input is first rotated, so that no outlier sets the scale of a whole row.
"""

import json
from argparse import ArgumentParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import torch
from transformers import AutoModelForCausalLM

from symverify.inference import engine
from symverify.inference.sampling import DecodingConfig

HADAMARD_BLOCK_SIZE = 64
HADAMARD_MATRIX = torch.ones(1, 1)
while len(HADAMARD_MATRIX) < HADAMARD_BLOCK_SIZE:
    HADAMARD_MATRIX = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5, HADAMARD_MATRIX)


def rotate_rows(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return `rows` after a blockwise Hadamard transform, and the largest absolute value of each transformed row."""
    rows = (rows.float().reshape(-1, HADAMARD_BLOCK_SIZE) @ HADAMARD_MATRIX).view(-1, rows.shape[-1])
    return rows, rows.abs().amax(1, keepdim=True).clamp_min(1e-9)


class Int8Linear(torch.nn.Module):
    """A linear layer without bias, with weights and activations quantized to 8 bits."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        weights, row_scales = rotate_rows(layer.weight.detach())
        zero_points = torch.zeros(len(weights), dtype=torch.long)
        quantized_weights = torch.quantize_per_channel(weights, row_scales[:, 0] / 127, zero_points, 0, torch.qint8)
        self.packed_weights = torch.ops.quantized.linear_prepack(quantized_weights, None)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows, row_scales = rotate_rows(inputs)
        outputs = torch.ops.quantized.linear_dynamic(rows.div_(row_scales), self.packed_weights, True)
        return outputs.mul_(row_scales).view(*inputs.shape[:-1], outputs.shape[-1])


def load_int8_model(model_name: str) -> torch.nn.Module:
    """Return the model `model_name` with each linear layer that has no bias replaced by an `Int8Linear`."""
    model = AutoModelForCausalLM.from_pretrained(model_name, dtype=torch.bfloat16)
    for parent in list(model.modules()):
        for child_name, layer in parent.named_children():
            if isinstance(layer, torch.nn.Linear) and layer.bias is None:
                setattr(parent, child_name, Int8Linear(layer))
    return model.float().eval()


class ChatCompletionHandler(BaseHTTPRequestHandler):
    """Serve OpenAI-style chat completions from the server's `model`."""

    def do_POST(self) -> None:
        request_body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        decoding_config = DecodingConfig(
            request_body["max_tokens"], request_body.get("temperature", 0), reasoning_effort="none"
        )
        reply = self.server.model.generate_reply(request_body["messages"], decoding_config)
        message = {"role": "assistant", "content": reply.text}
        choice = {"index": 0, "message": message, "finish_reason": "stop" if reply.is_complete else "length"}
        usage = {"prompt_tokens": reply.prompt_tokens, "completion_tokens": reply.output_tokens}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            json.dumps({"id": "1", "model": request_body["model"], "choices": [choice], "usage": usage}).encode()
        )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    ThreadingHTTPServer.request_queue_size = 128
    # On one core the cost of a forward pass is linear in its tokens, so speculative decoding saves nothing.
    with patch.multiple(engine, load_inference_model=load_int8_model, propose_draft_tokens=lambda *_: []):
        model = engine.LocalModel(options.model)
        with ThreadingHTTPServer(("127.0.0.1", options.port), ChatCompletionHandler) as server:
            server.model = model
            print(f"serving on port {options.port}", flush=True)
            server.serve_forever()


if __name__ == "__main__":
    main()
