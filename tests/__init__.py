from lambda_function.coldstart import lazy_exports

lazy_exports.install()  # Before any test imports the agent, as in the function.
