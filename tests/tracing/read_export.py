"""Reads an export with its makers' reader, checks its structure, and prints what it holds as JSON.

Usage: read_export.py perfetto|otf2 PATH
"""

import json
import sys
from collections import defaultdict, deque
from typing import Any

Row = dict[str, Any]


def read_perfetto(path: str) -> Row:
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    trace = Trace()
    with open(path, "rb") as file:
        trace.ParseFromString(file.read())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "some fields are not in Perfetto's schema"

    tracks: dict[int, Any] = {}
    interned: dict[str, dict[int, Any]] = defaultdict(dict)
    stacks: dict[int, list[Row]] = defaultdict(list)
    latest: dict[int, int] = defaultdict(int)
    slices: list[Row] = []
    sends: dict[int, Row] = {}
    receives: dict[int, Row] = {}
    for packet in trace.packet:
        for field, entries in packet.interned_data.ListFields():
            interned[field.name].update((entry.iid, entry) for entry in entries)
        if packet.HasField("track_descriptor"):
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        if not packet.HasField("track_event"):
            continue
        event, time = packet.track_event, packet.timestamp
        track, stack = tracks[event.track_uuid], stacks[event.track_uuid]
        assert time >= latest[track.uuid], "time runs backwards"
        latest[track.uuid] = time
        if event.type == TrackEvent.TYPE_SLICE_END:
            stack.pop()["end"] = time
            continue
        row: Row = {"track": track.name, "name": interned["event_names"][event.name_iid].name, "start": time}
        for note in event.debug_annotations:
            texts = interned["debug_annotation_string_values"]
            value = texts[note.string_value_iid].str.decode() if note.string_value_iid else note.uint_value
            row[interned["debug_annotation_names"][note.name_iid].name] = value
        if event.source_location_iid:
            site = interned["source_locations"][event.source_location_iid]
            row["call_site"] = f"{site.function_name} {site.file_name}:{site.line_number}"
        if event.callstack_iid:
            frames = [interned["frames"][iid] for iid in interned["callstacks"][event.callstack_iid].frame_ids]
            row["call_path"] = [
                {
                    "function": interned["function_names"][frame.function_name_id].str.decode(),
                    "file": interned["source_paths"][frame.source_path_iid].str.decode(),
                    "line": frame.line_number,
                }
                for frame in reversed(frames)
            ]
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            slices.append(row | {"depth": len(stack)})
            stack.append(slices[-1])
        for ends, flows in [(sends, event.flow_ids), (receives, event.terminating_flow_ids)]:
            for flow in flows:
                assert stack and flow not in ends
                ends[flow] = row
    assert not any(stacks.values()), "a slice never ends"
    assert sends.keys() == receives.keys(), "a flow has only one end"
    nodes = {track.name: tracks[track.parent_uuid].name for track in tracks.values() if track.parent_uuid}
    messages = [message(sends[flow], receives[flow]) for flow in sends]
    return {"nodes": nodes, "slices": slices, "messages": messages}


def rank_of(track: str) -> int:
    return int(track.split()[1])


def message(send: Row, receive: Row) -> Row:
    assert send["peer"] == rank_of(receive["track"]) and receive["peer"] == rank_of(send["track"])
    for key in ["tag", "bytes", "communicator"]:
        assert send[key] == receive[key], f"the ends of a message differ: {send} {receive}"
    assert send["start"] <= receive["start"], f"a message arrives before it is sent: {send} {receive}"
    ends = {"from": receive["peer"], "to": send["peer"], "sent": send["start"], "arrived": receive["start"]}
    return ends | {key: send[key] for key in ["tag", "bytes", "communicator"]}


def frames_of(context: Any) -> list[Row]:
    if context is None:
        return []
    place = context.source_code_location
    frame = {"function": context.region.name, "file": place.file or "", "line": place.line_number}
    return [frame, *frames_of(context.parent)]


def read_otf2(path: str) -> Row:
    import otf2
    from otf2 import events

    stacks: dict[str, list[Row]] = defaultdict(list)
    slices: list[Row] = []
    collectives: list[Row] = []
    sends: dict[tuple[Any, ...], deque[Row]] = defaultdict(deque)
    receives: list[Row] = []
    requests: dict[tuple[str, int], Row] = {}

    def world_rank(communicator: Any, rank: int) -> int:
        return rank_of(communicator.location(rank).group.name)

    with otf2.reader.open(path) as trace:
        places = list(trace.definitions.locations)
        firsts = [place._ref for place in places if place.name == "thread 0"]
        assert firsts == list(range(len(firsts))), "ViTE takes a peer's rank for its location"
        has_threads = {place.group.name for place in places if place.name != "thread 0"}
        tracks = {p: p.group.name + (f" {p.name}" if p.group.name in has_threads else "") for p in places}
        for place, event in trace.events:
            track = tracks[place]
            row: Row = {"track": track, "start": event.time}
            request = (track, getattr(event, "request_id", 0))
            if isinstance(event, events.Enter):
                row |= {attribute.name: value for attribute, value in (event.attributes or {}).items()}
                if "call_path" in row:
                    row["call_path"] = frames_of(row["call_path"])
                slices.append(row | {"name": event.region.name, "depth": len(stacks[track])})
                stacks[track].append(slices[-1])
            elif isinstance(event, events.Leave):
                assert stacks[track][-1]["name"] == event.region.name
                stacks[track].pop()["end"] = event.time
            elif isinstance(event, (events.MpiSend, events.MpiIsend, events.MpiRecv, events.MpiIrecv)):
                is_send = hasattr(event, "receiver")
                peer = world_rank(event.communicator, event.receiver if is_send else event.sender)
                row |= {"peer": peer, "tag": event.msg_tag, "bytes": event.msg_length}
                row["communicator"] = event.communicator.name
                if is_send:
                    sends[rank_of(track), peer, row["tag"], row["communicator"]].append(row)
                    requests[request] = row
                elif isinstance(event, events.MpiIrecv):
                    requests.pop(request).update(row)
                else:
                    receives.append(row)
            elif isinstance(event, events.MpiIrecvRequest):
                receives.append(row)
                requests[request] = row
            elif isinstance(event, events.NonBlockingCollectiveRequest):
                requests[request] = row
            elif isinstance(event, events.MpiIsendComplete):
                del requests[request]
            elif isinstance(event, (events.MpiCollectiveEnd, events.NonBlockingCollectiveComplete)):
                assert isinstance(event, events.MpiCollectiveEnd) or requests.pop(request)
                root = world_rank(event.communicator, event.root) if event.root < 1 << 31 else None
                row |= {"operation": str(event.collective_op).split(".")[-1], "root": root}
                row |= {"sent": event.size_sent, "received": event.size_received}
                collectives.append(row | {"communicator": event.communicator.name})
        nodes = {tracks[place]: place.group.system_tree_parent.name for place in places}

    assert not any(stacks.values()), "a region is never left"
    # Viewers pair messages as MPI does: by envelope, in the order of posting.
    messages = [
        message(sends[row["peer"], rank_of(row["track"]), row["tag"], row["communicator"]].popleft(), row)
        for row in receives
    ]
    assert not any(sends.values()), "a message is never received"
    return {"nodes": nodes, "slices": slices, "messages": messages, "collectives": collectives}


if __name__ == "__main__":
    json.dump({"perfetto": read_perfetto, "otf2": read_otf2}[sys.argv[1]](sys.argv[2]), sys.stdout)
