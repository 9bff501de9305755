"""A Spark session, with Hive's SerDes, on loopback."""

import os
import sys
import time

import pytest


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory):
    """In UTC, or in the zone that is its parameter.

    Each zone has a JVM of its own, since Hive's DateWritable keeps the first that a thread saw.
    """
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    zone = getattr(request, "param", "UTC")
    folder = tmp_path_factory.mktemp("spark")
    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1", TZ="UTC", LC_ALL="C.UTF-8", PYSPARK_PYTHON=sys.executable
    )
    time.tzset()
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": f"-Dderby.stream.error.file={folder}/derby.log "
        f"-Duser.timezone={zone} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": zone,
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": f"{folder}/warehouse",
        "spark.hadoop.hive.exec.scratchdir": f"{folder}/scratch",
        "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:meta;create=true",
    }
    session = (
        SparkSession.builder.master("local[1]")
        .enableHiveSupport()
        .config(map=settings)
        .getOrCreate()
    )
    session.sparkContext.setLogLevel("ERROR")
    assert session._jvm.java.util.TimeZone.getDefault().getID() == zone
    yield session
    session.stop()
    gateway, SparkContext._gateway, SparkContext._jvm = SparkContext._gateway, None, None
    gateway.shutdown()
    gateway.proc.stdin.close()  # The JVM ends with its standard input.
    gateway.proc.wait()
