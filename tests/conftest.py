from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Shrinking a failure can take minutes: pytest --hypothesis-profile=shrink
settings.register_profile("shrink", settings.default, phases=list(Phase))
# For hunting: pytest --hypothesis-profile=random
settings.register_profile(
    "random", settings.get_profile("shrink"), derandomize=False, max_examples=150
)
