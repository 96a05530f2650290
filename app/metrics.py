"""What Prometheus scrapes. Every label's values come from a fixed set, or from the store."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "swincap_requests_total",
            "Requests ended. Status 499 means that the client left.",
            ["route", "status"],
            registry=registry,
        )
        self.duration = Histogram(
            "swincap_request_duration_seconds",
            "From the headers to the answer.",
            ["route", "status"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.stages = Histogram(
            "swincap_stage_duration_seconds",
            "Time in upload, decode, queue, encode and search. The last two are for each call.",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.batch_size = Histogram(
            "swincap_batch_size",
            "Photos in one beam search.",
            buckets=(1, 2, 4, 8, 16, 32, 64),
            registry=registry,
        )
        self.queue_depth = Gauge(
            "swincap_queue_depth", "Photos accepted and not yet answered.", registry=registry
        )
        self.upload_bytes = Gauge(
            "swincap_upload_bytes", "Bytes of uploads not yet decoded.", registry=registry
        )
        self.ready = Gauge("swincap_ready", "1 while /health answers 200.", registry=registry)
        self.models = Gauge(
            "swincap_model_info",
            "1 for each model being served.",
            ["name", "version", "digest", "language", "device"],
            registry=registry,
        )
        self.load_failures = Counter(
            "swincap_model_load_failures_total", "Bundles that did not load.", registry=registry
        )
        self.captioned = Counter(
            "swincap_photos_captioned_total", "Photos captioned.", ["model"], registry=registry
        )
        self.failed = Counter(
            "swincap_photos_failed_total",
            "Photos that were accepted and got an error, alone or in a batch.",
            ["model", "code"],
            registry=registry,
        )
        self.low_confidence = Counter(
            "swincap_photos_low_confidence_total",
            "Photos whose caption was low in confidence.",
            ["model"],
            registry=registry,
        )
        for status in ("200", "500", "503", "504"):  # so that a rate sees the first of each
            self.requests.labels("/caption", status)
