"""Reading what a workspace has stored, as another program would."""

import polars as pl


def embeddings_of(workspace):
    return pl.read_parquet(workspace.home.root / "embeddings" / "**/*.parquet")


def mlflow_of(workspace):
    from mlflow import MlflowClient

    uri = f"sqlite:///{workspace.home.state}/mlflow/mlflow.db"
    return MlflowClient(uri, uri)


def history_of(workspace):
    return pl.read_parquet(workspace.home.root / "reports/history.parquet")
