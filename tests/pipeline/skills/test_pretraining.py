from pipeline.skills import registry
from pipeline.skills.tables import USER_EMBEDDINGS
from tests.pipeline.skills.projects import EVENTS, USAGE, rows, run, write_events


def test_the_encoder_is_reused_until_the_logs_outgrow_it_and_then_continued(make_project, in_process):
    project = make_project(f"{USAGE}[skills]\neffort = 0.02")
    client, counts = project.tracking.client, []
    for start, stop in ((0, 2000), (2000, 2100), (2100, 4000)):
        write_events(project, EVENTS[start:stop], f"from_{start}")
        run(project, "features")
        versions = client.search_model_versions(
            f"name = '{registry.encoder_name(project)}'", order_by=["version_number"]
        )
        counts.append(len(versions))
    assert counts == [1, 1, 2]
    assert client.get_run(versions[1].run_id).data.params["continues"] == versions[0].run_id
    assert all(row["encoder"] for row in rows(project, USER_EMBEDDINGS))
