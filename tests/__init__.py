from lambda_function import lazy_exports

lazy_exports.install()  # Before any test imports the agent, as in the function.
