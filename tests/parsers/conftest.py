from hypothesis import settings

settings.register_profile("long", settings.get_profile("seeded"), max_examples=2_000)
