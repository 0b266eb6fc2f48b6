"""Makes large things on demand, without a model: `markdown 5000`, `form 10`, `file 1000`, `approve`."""

from langgraph.graph import START, MessagesState, StateGraph

from sayso.approvals import approve, send_file

SECTION = """## Part {n}

Some **bold**, some _italic_, `code` and a [link](https://example.com/{n}). 这一句是中文。

- One item
- Another, with 1 < 2 & more

```python
print({n})
```

"""


async def work(state: MessagesState) -> dict[str, object]:
    match state["messages"][-1].text.split():
        case ["markdown", size]:
            answer = "".join(SECTION.format(n=n) for n in range(int(size) // len(SECTION)))
        case ["form", size]:
            answer = str(bool(approve("update", {f"field_{n}": f"value {n}" for n in range(int(size))})))
        case ["file", size]:
            send_file("data.bin", bytes(range(256)) * (int(size) // 256))
            answer = ""
        case _:
            answer = ""
    return {"messages": [("ai", f"{answer}\n\nFinished.")]}


graph = StateGraph(MessagesState).add_node(work).add_edge(START, "work")
