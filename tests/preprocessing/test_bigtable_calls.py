"""What goes over the wire to Bigtable, as a relay in front of the emulator sees it."""

import threading
import time

import pytest

from minigo.errors import InputError, MinigoError
from preprocessing import shards
from preprocessing.queues import ServiceAwayError


def records_of(games):
    return [record for played in games for record in shards.encode_game(played)]


def read_records(queue, share=1.0):
    return [record for _, record in queue.records(queue.entries([(0, 10**6)], 10**6), share)]


def as_the_service_may(request, responses, context):
    """Splits each value, takes each row back once, and leaves out repeated keys and names."""
    for response in responses:
        kind, pieces = type(response), []
        for index, chunk in enumerate(response.chunks):
            head = type(chunk)()
            head.CopyFrom(chunk)
            head.ClearField("commit_row")
            if index:
                head.ClearField("row_key")
                if chunk.family_name == response.chunks[index - 1].family_name:
                    head.ClearField("family_name")
            head.value, head.value_size = chunk.value[:1], len(chunk.value)
            pieces += [head, {"value": chunk.value[1:], "commit_row": chunk.commit_row}]
        yield kind(chunks=[pieces[0], {"reset_row": True}, pieces[0]])
        yield kind(chunks=pieces[1:])


def test_rows_in_pieces_are_merged_as_googles_client_merges_them(table, relay, games):
    from google.cloud.bigtable.data import BigtableDataClient, ReadRowsQuery, RowRange

    queue = table.open()
    queue.put(games[:2])
    relay.rows = as_the_service_may
    with pytest.warns(RuntimeWarning, match="emulator"):
        client = BigtableDataClient(project="p")
    with client:
        query = ReadRowsQuery(row_ranges=RowRange("g_0", "h"))
        expected = client.get_table("i", table.name).read_rows(query)
    assert len(expected) == len(records_of(games[:2]))
    assert [row.cells for row in queue.table.read([("g_0", "h")])] == [x.cells for x in expected]
    assert read_records(queue) == records_of(games[:2])


@pytest.mark.parametrize("status", ["UNAVAILABLE", "DEADLINE_EXCEEDED"])
def test_a_read_goes_on_after_the_last_whole_row(table, relay, games, status):
    import grpc

    from preprocessing.bigtable import Patience

    queue, sent = table.open(), []
    queue.put(games[:4])
    queue.table.patience = Patience(0)  # A read that gets on needs none.

    def failing(request, responses, context):
        for count, response in enumerate(responses):
            if count == 25:
                yield next(as_the_service_may(request, [response], context))  # Half a row.
                context.abort(grpc.StatusCode[status], "on purpose")
            sent.append(response.chunks[0].value)
            yield response

    relay.rows = failing
    assert read_records(queue) == sent == records_of(games[:4])
    assert len(sent) > 50


def test_a_read_that_hangs_is_ended_by_its_deadline_and_goes_on(table, relay, games):
    queue, starts = table.open(), []
    queue.put(games[:1])

    def hanging(request, responses, context):
        starts.append(request.rows.row_ranges[0].start_key_closed)
        yield from list(responses)[: 5 if len(starts) == 1 else None]
        if len(starts) == 1:
            is_over = threading.Event()
            context.add_callback(is_over.set)
            is_over.wait(60)

    relay.rows, queue.table.call_seconds = hanging, 1.0
    assert read_records(queue) == records_of(games[:1])
    assert starts[:2] == [b"g_0000000001_m_000", b"g_0000000001_m_004\0"]


def test_reads_that_expire_while_they_lie_unread_are_no_outage(table, games):
    from preprocessing.bigtable import Patience

    queue = table.open()
    queue.put(games)
    queue.table.patience, queue.table.call_seconds = Patience(0), 0.001
    ahead = queue.scan([("g_", "h")]).start()
    time.sleep(0.05)
    queue.table.call_seconds = 30.0
    assert [row.first_value() for row in ahead.result()] == records_of(games)


@pytest.mark.parametrize("purpose", ["draw", "intake", "resume"])
def test_ranges_are_read_side_by_side(table, relay, games, monkeypatch, purpose):
    """The relay answers only once three reads are waiting."""
    queue, together, waited = table.open(), threading.Barrier(3, timeout=30), []
    queue.put(games)
    reader = table.reader()

    def meeting(request, responses, context):
        if len(waited) < 3:
            waited.append(request)
            together.wait()
        return responses

    relay.rows = meeting
    if purpose == "draw":
        monkeypatch.setattr("preprocessing.bigtable.layout._ROWS_PER_SCAN", 1)
        assert read_records(queue) == records_of(games)
    elif purpose == "intake":
        assert table.game_ids(reader) == [played.game_id for played in games]
    else:
        reader.skip_all()
        assert [len(handle.entries) for handle in reader.taken()] == [4, 4, 4]
    assert (len(waited), together.broken) == (3, False)


def test_a_draw_is_even_and_makes_the_server_read_no_other_row(table, relay):
    queue, sent = table.open(), []
    queue.put_records([(f"{g}", [b"%d %d" % (g, m) for m in range(100)]) for g in range(40)])

    def watching(request, responses, context):
        assert request.filter.WhichOneof("filter") == "column_range_filter"  # It drops no row.
        for response in responses:
            sent.append(response.chunks[0].value)
            yield response

    relay.rows = watching
    drawn = read_records(queue, share=0.25)
    assert sorted(sent) == sorted(set(drawn)) == sorted(drawn)
    places = [tuple(map(int, record.split())) for record in drawn]
    for late_games, late_moves in ((False, False), (False, True), (True, False), (True, True)):
        count = sum((g >= 20, m >= 50) == (late_games, late_moves) for g, m in places)
        assert count == pytest.approx(250, abs=75)  # 5.5 standard deviations


def test_asking_for_the_backlog_seldom_costs_a_call(table, relay, games, monkeypatch):
    reader = table.reader()
    assert reader.take() is None
    table.open().put(games)
    monkeypatch.setattr("preprocessing.bigtable.follower.POLL_SECONDS", 0.0)
    assert reader.backlog() == 3
    monkeypatch.setattr("preprocessing.bigtable.follower.POLL_SECONDS", 600.0)
    relay.calls.clear()
    assert ([reader.backlog() for _ in range(20)], relay.calls) == ([3] * 20, [])


def test_a_refusal_is_one_line_and_is_not_tried_again(table, relay, games):
    import grpc

    queue = table.open()
    queue.put(games[:1])
    entries = queue.entries([(0, 9)], 9)
    relay.rows = lambda request, rows, context: context.abort(
        grpc.StatusCode.PERMISSION_DENIED, "not\nyours"
    )
    relay.calls.clear()
    with pytest.raises(MinigoError, match=f"{table.name} refused a call: 403 not yours"):
        queue.games(entries)
    assert len(relay.calls) == 1


@pytest.fixture
def channels(relay, monkeypatch):
    """A client for the real service, with made-up credentials and every channel led to the relay.

    For each channel, its target and whether it is open.
    """
    import google.auth
    import grpc
    from google.oauth2.credentials import Credentials

    made = []

    def secure_channel(target, credentials, options=None, compression=None):
        channel, record = grpc.insecure_channel(relay.address, options), [target, "open"]
        close = channel.close
        channel.close = lambda: (record.__setitem__(1, "closed"), close())
        made.append(record)
        return channel

    monkeypatch.setattr(google.auth, "default", lambda **_: (Credentials("made up"), "p"))
    monkeypatch.setattr(grpc, "secure_channel", secure_channel)
    monkeypatch.delenv("BIGTABLE_EMULATOR_HOST")
    return made


def test_a_real_client_sends_nothing_unasked(table, relay, channels, games):
    from preprocessing.bigtable import GameQueue

    def own_threads():
        return {x for x in threading.enumerate() if not x.name.startswith("ThreadPoolExecutor")}

    before = own_threads()
    queue = GameQueue("p", "i", table.name)
    queue.put(games[:1])
    assert read_records(queue) == records_of(games[:1])
    assert own_threads() <= before
    queue.close()
    assert channels == [
        ["bigtable.googleapis.com:443", "closed"],
        ["bigtableadmin.googleapis.com:443", "closed"],
    ]
    methods = {method for method, _, _ in relay.calls}
    assert methods == {"ReadRows", "CreateTable", "ReadModifyWriteRow", "MutateRows"}
    routes = {x["x-goog-request-params"] for name, x, _ in relay.calls if name != "CreateTable"}
    assert routes == {f"table_name=projects/p/instances/i/tables/{table.name}&app_profile_id="}


@pytest.mark.parametrize("failing_call", [1, 2])
def test_ctrl_c_at_first_contact_closes_every_channel(table, channels, monkeypatch, failing_call):
    from preprocessing import bigtable
    from preprocessing.bigtable.table import Table
    from preprocessing.config import BigtableConfig

    calls = []

    def row(self, key):
        calls.append(key)
        if len(calls) == failing_call:
            raise KeyboardInterrupt

    monkeypatch.setattr(Table, "row", row)
    with pytest.raises(KeyboardInterrupt), bigtable.open_queues(BigtableConfig("p", "i", "t")):
        pass
    assert [state for _, state in channels] == ["closed"] * failing_call


def test_missing_credentials_get_one_line(channels, monkeypatch):
    import google.auth

    from preprocessing.bigtable import GameQueue

    def default(**_):
        raise google.auth.exceptions.DefaultCredentialsError("none were\nfound")

    monkeypatch.setattr(google.auth, "default", default)
    with pytest.raises(InputError, match="cannot sign in to Bigtable: none were found"):
        GameQueue("p", "i", "t")
    assert channels == []


def test_closing_a_table_ends_the_call_under_way_and_all_later_ones(table, relay, games):
    queue = table.open()
    relay.before = lambda method: method == "MutateRows" and queue.close()
    with pytest.raises(ServiceAwayError):
        queue.put(games[:1])
    with pytest.raises(ServiceAwayError, match="has been closed"):
        queue.put(games[:1])
