"""A scripted reply as the server-sent events of each API."""

import itertools
import json

_ids = itertools.count(1)


def new_id(prefix):
    return f"{prefix}_{next(_ids)}"


def _named(events):
    return (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _message_events(reply, model):
    usage = {"input_tokens": 100, "output_tokens": 20} | reply.usage
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    for index, block in enumerate(reply.blocks):
        if block["type"] == "tool_use":
            start = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        elif block["type"] == "thinking":
            start = {"type": "thinking", "thinking": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": "scripted"},
            ]
        else:
            start, text = {"type": "text", "text": ""}, block["text"]
            halves = text[: len(text) // 2], text[len(text) // 2 :]
            deltas = [{"type": "text_delta", "text": half} for half in halves]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": reply.stop_reason}, "usage": usage}
    yield {"type": "message_stop"}


def _chat(reply, model):
    chunk = {"id": new_id("chat"), "object": "chat.completion.chunk", "created": 1, "model": model}
    deltas = [{"role": "assistant"}]
    for index, block in enumerate(reply.blocks):
        if block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": json.dumps(block["input"])}
            call = {"index": index, "id": block["id"], "type": "function", "function": function}
            deltas.append({"tool_calls": [call]})
        else:
            deltas.append({"content": block["text"]})
    reasons = {"tool_use": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}
    reason = reasons.get(reply.stop_reason, "stop")
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": reason}]
    chunks = [chunk | {"choices": [{"index": 0} | choice]} for choice in choices]
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    for each in [*chunks, chunk | {"choices": [], "usage": usage}]:
        yield f"data: {json.dumps(each)}\n\n"
    yield "data: [DONE]\n\n"


def _response_events(reply, model):
    response = {"id": new_id("resp"), "object": "response", "created_at": 1, "model": model}
    response |= {"output": [], "status": "in_progress", "tools": [], "tool_choice": "auto"}
    yield {"type": "response.created", "response": response}
    items = []
    for index, block in enumerate(reply.blocks):
        item = {"id": new_id("item"), "status": "completed"}
        place = {"item_id": item["id"], "output_index": index}
        if block["type"] == "tool_use":
            whole = {"arguments": json.dumps(block["input"])}
            item |= {"type": "function_call", "call_id": block["id"], "name": block["name"]}
            item |= {"arguments": ""}
            delta = {"type": "response.function_call_arguments.delta", "delta": whole["arguments"]}
        else:
            whole = {"content": [{"type": "output_text", "text": block["text"], "annotations": []}]}
            item |= {"type": "message", "role": "assistant", "content": []}
            delta = {"type": "response.output_text.delta", "content_index": 0}
            delta |= {"delta": block["text"]}
        items.append(item | whole)
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield delta | place
        yield {"type": "response.output_item.done", "output_index": index, "item": items[-1]}
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    ending = {"status": "completed"}
    reasons = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}
    if reason := reasons.get(reply.stop_reason):
        ending = {"status": "incomplete", "incomplete_details": {"reason": reason}}
    final = response | ending | {"output": items, "usage": usage}
    yield {"type": f"response.{ending['status']}", "response": final}


def _responses(reply, model):
    numbered = enumerate(_response_events(reply, model))
    return _named(event | {"sequence_number": number} for number, event in numbered)


WIRES = {
    "/messages": lambda reply, model: _named(_message_events(reply, model)),
    "/chat/completions": _chat,
    "/responses": _responses,
}
