"""Looking after a stack that is deployed in the user's AWS account."""
