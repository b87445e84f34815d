"""What is kept in DynamoDB and in the bucket."""
