AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Kubifuri, a serverless chatbot with a memory and a pan/tilt head

Parameters:
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
    Description: The processor that the image was built for
  BaseImage:
    Type: String
    Default: public.ecr.aws/lambda/python:3.13
    Description: What `sam build` builds on; it has no effect later
  ExistingSessionTable:
    Type: String
    Default: ""
    Description: A LangChain history table to carry on with; leave empty to make a new one
  ExistingStateTable:
    Type: String
    Default: ""
    Description: The StateTable that an earlier stack left; leave empty to make a new one
  ExistingMediaBucket:
    Type: String
    Default: ""
    Description: The bucket that an earlier stack left; leave empty to make a new one
  ExistingSecret:
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9/_+=.@-]*"
    Description: The name, not the ARN, of the secret that an earlier stack left
  Robots:
    Type: String
    Default: ".*"
    AllowedPattern: "[.][*]|[A-Za-z0-9_|-]*"
    Description: The robots that this stack listens to, with | between. `kubifuri` keeps it current
  PreviousImage:
    Type: String
    Default: ""
    Description: What `kubifuri rollback` returns to. `kubifuri deploy` keeps it current
  Source:
    Type: String
    Default: ""
    Description: A digest of what the image was built from. `kubifuri deploy` keeps it current
  DefaultTimezone:
    Type: String
    Default: Asia/Tokyo
    Description: The bot's guess while TIMEZONE is unset. The first `kubifuri deploy` sets it
  WorkerConcurrency:
    Type: Number
    Default: 5
    MinValue: 2
    MaxValue: 1000
    Description: How many queued messages are worked on at once
  KeepWarm:
    Type: String
    Default: "on"
    AllowedValues: ["off", "on"]
    Description: Calls each function every five minutes, so that a message seldom meets a cold start
  SnapStart:
    Type: String
    Default: None
    AllowedValues: [None, PublishedVersions]
    Description: PublishedVersions starts turns from a primed snapshot, which AWS charges for
  Workshop:
    Type: String
    Default: "off"
    AllowedValues: ["off", "on"]
    Description: >-
      Lets owners approve packages and shell commands. Code that a model wrote then runs in a
      function that has no permissions and no secrets, but CAN REACH THE INTERNET
  Bedrock:
    Type: String
    Default: "off"
    AllowedValues: ["off", "on"]
    Description: Lets the functions call models in Amazon Bedrock, with their own role and no key
  AlarmEmail:
    Type: String
    Default: ""
    Description: Where to mail alarms; leave empty for no mail
  RequestsPerSecond:
    Type: Number
    Default: 10
    MinValue: 1
    Description: The steady rate past which the API answers 429
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 7, 14, 30, 60, 90, 180, 365]
    Description: How long logs are kept

Conditions:
  MakeSessionTable: !Equals [!Ref ExistingSessionTable, ""]
  MakeStateTable: !Equals [!Ref ExistingStateTable, ""]
  MakeMediaBucket: !Equals [!Ref ExistingMediaBucket, ""]
  MakeSecret: !Equals [!Ref ExistingSecret, ""]
  KeepsWarm: !Equals [!Ref KeepWarm, "on"]
  HasWorkshop: !Equals [!Ref Workshop, "on"]
  HasBedrock: !Equals [!Ref Bedrock, "on"]
  HasPreviousImage: !Not [!Equals [!Ref PreviousImage, ""]]
  MailAlarms: !Not [!Equals [!Ref AlarmEmail, ""]]

Globals:
  Function:
    Architectures: [!Ref Architecture]
    LoggingConfig:
      LogGroup: !Ref Logs
    Environment:
      Variables:
        SESSION_TABLE: !If [MakeSessionTable, !Ref SessionTable, !Ref ExistingSessionTable]
        STATE_TABLE: !If [MakeStateTable, !Ref StateTable, !Ref ExistingStateTable]
        ROBOT_TABLE: !Ref RobotTable
        MEDIA_BUCKET: !If [MakeMediaBucket, !Ref MediaBucket, !Ref ExistingMediaBucket]
        SECRET_ID: !If [MakeSecret, !Ref Secret, !Ref ExistingSecret]
        QUEUE: !Ref Queue
        QUEUE_ARN: !GetAtt Queue.Arn
        TIMER_QUEUE: !Ref TimerQueue
        SCHEDULER_ROLE: !GetAtt SchedulerRole.Arn
        SCHEDULE_GROUP: !Ref Schedules
        DEAD_LETTER_QUEUE: !Ref DeadLetterQueue
        WORKSHOP_FUNCTION: !If [HasWorkshop, !Ref WorkshopFunction, ""]
        STACK_NAME: !Ref AWS::StackName
        DEFAULT_TIMEZONE: !Ref DefaultTimezone
        # Empty means unset. `sam local invoke --env-vars` can only set names that stand here.
        AWS_ENDPOINT_URL: ""
        IOT_ENDPOINT: ""
        OPENAI_BASE_URL: ""
        FALLBACK_BASE_URL: ""
        TRANSCRIBE_BASE_URL: ""
        VISION_BASE_URL: ""
        EMBEDDING_BASE_URL: ""
        SERPAPI_BASE_URL: ""
        STOCKS_BASE_URL: ""
        WEATHER_BASE_URL: ""
        GEOCODING_BASE_URL: ""
        WOLFRAM_BASE_URL: ""
        SLACK_API_URL: ""
        LINE_API_URL: ""
        WORKSHOP_URL: ""

Resources:
  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RequestsPerSecond
        ThrottlingBurstLimit: 50

  ChatFunction:
    Type: AWS::Serverless::Function
    Metadata:
      DockerContext: .
      Dockerfile: Dockerfile
      DockerBuildArgs: { BASE_IMAGE: !Ref BaseImage }
    Properties:
      PackageType: Image
      ImageUri: kubifuri:unbuilt # `sam build` replaces this.
      MemorySize: 1769 # One whole vCPU: a cold start is mostly imports.
      Timeout: 29
      Role: !GetAtt ChatRole.Arn
      SnapStart: { ApplyOn: !Ref SnapStart }
      AutoPublishAlias: live
      AutoPublishAliasAllProperties: true
      # SAM would publish no version when only a parameter changes. A new description does.
      VersionDescription: !Sub >-
        ${SnapStart} ${Workshop} ${ExistingSessionTable} ${ExistingStateTable}
        ${ExistingMediaBucket} ${ExistingSecret}
      VersionDeletionPolicy: Delete # A snapshot costs for as long as its version exists.
      Events:
        EveryRoute:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
        # An image function that is idle for weeks goes inactive, and fails its next call.
        Daily:
          Type: Schedule
          Properties:
            Schedule: rate(1 day)
            Input: '{"httpMethod": "GET", "path": "/health"}'
        Warm:
          Type: Schedule
          Properties:
            Schedule: rate(5 minutes)
            State: !If [KeepsWarm, ENABLED, DISABLED]
            Input: '{"kubifuri_warm": "turns"}'

  ChatRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      ManagedPolicyArns: [!Ref StartPolicy, !Ref TurnPolicy]

  WebhookFunction:
    Type: AWS::Serverless::Function
    Metadata:
      DockerContext: .
      Dockerfile: Dockerfile
      DockerBuildArgs: { BASE_IMAGE: !Ref BaseImage }
    Properties:
      PackageType: Image
      ImageUri: kubifuri:unbuilt
      MemorySize: 1769 # LINE allows 2 s, cold.
      Timeout: 10
      Role: !GetAtt WebhookRole.Arn
      Events:
        Slack:
          Type: HttpApi
          Properties: { ApiId: !Ref Api, Method: POST, Path: /slack/events }
        Line:
          Type: HttpApi
          Properties: { ApiId: !Ref Api, Method: POST, Path: /callback }
        Daily:
          Type: Schedule
          Properties:
            Schedule: rate(1 day)
            Input: '{"httpMethod": "GET", "path": "/health"}'
        Warm:
          Type: Schedule
          Properties:
            Schedule: rate(5 minutes)
            State: !If [KeepsWarm, ENABLED, DISABLED]
            Input: '{"kubifuri_warm": "webhooks"}'

  WebhookRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      ManagedPolicyArns: [!Ref StartPolicy]
      Policies:
        - PolicyName: Queue
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt Queue.Arn

  WorkerFunction:
    Type: AWS::Serverless::Function
    Metadata:
      DockerContext: .
      Dockerfile: Dockerfile
      DockerBuildArgs: { BASE_IMAGE: !Ref BaseImage }
    Properties:
      PackageType: Image
      ImageUri: kubifuri:unbuilt
      MemorySize: 1769
      Timeout: 180 # The turn, and then its delivery.
      # A reminder that repeats queues its own next firing, and a task its next step. Lambda would
      # take that for a loop, and drop the sixteenth.
      RecursiveLoop: Allow
      Role: !GetAtt WorkerRole.Arn
      Environment:
        Variables:
          PUBLIC_URL: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
      SnapStart: { ApplyOn: !Ref SnapStart }
      AutoPublishAlias: live
      AutoPublishAliasAllProperties: true
      VersionDescription: !Sub >-
        ${SnapStart} ${Workshop} ${ExistingSessionTable} ${ExistingStateTable}
        ${ExistingMediaBucket} ${ExistingSecret}
      VersionDeletionPolicy: Delete
      Events:
        Jobs:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref WorkerConcurrency }
        Timers:
          Type: SQS
          Properties:
            Queue: !GetAtt TimerQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: 2 }
        Daily:
          Type: Schedule
          Properties:
            Schedule: rate(1 day)
            Input: '{"kubifuri_upkeep": true}'
        Warm:
          Type: Schedule
          Properties:
            Schedule: rate(5 minutes)
            State: !If [KeepsWarm, ENABLED, DISABLED]
            Input: '{"kubifuri_warm": "turns"}'

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      ManagedPolicyArns: [!Ref StartPolicy, !Ref TurnPolicy]
      Policies:
        - PolicyName: Queue
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - sqs:ReceiveMessage
                  - sqs:DeleteMessage
                  - sqs:GetQueueAttributes
                  - sqs:ChangeMessageVisibility
                Resource: [!GetAtt Queue.Arn, !GetAtt TimerQueue.Arn]
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt DeadLetterQueue.Arn

  # Not a Serverless::Function, which would be given the environment of the others.
  WorkshopFunction:
    Type: AWS::Lambda::Function
    Condition: HasWorkshop
    Metadata:
      DockerContext: .
      Dockerfile: Dockerfile
      DockerBuildArgs: { BASE_IMAGE: !Ref BaseImage }
    Properties:
      PackageType: Image
      Code: { ImageUri: "kubifuri:unbuilt" }
      ImageConfig: { Command: [lambda_function.workshop.handler] }
      Architectures: [!Ref Architecture]
      MemorySize: 1769
      EphemeralStorage: { Size: 2048 }
      Timeout: 120
      Role: !GetAtt WorkshopRole.Arn

  # No policy at all, not even for logs: whatever runs there can take this role's keys.
  WorkshopRole:
    Type: AWS::IAM::Role
    Condition: HasWorkshop
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      QueueName: !Sub ${AWS::StackName}-jobs.fifo
      ContentBasedDeduplication: true # The Scheduler sends no id of its own.
      VisibilityTimeout: 210 # The worker's time-out, and 30 s.
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 8

  # The Scheduler is exact only to a minute, so a timer's last stretch is a message's delay.
  TimerQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 210
      MessageRetentionPeriod: 1200 # By then the timer's schedule has fired instead.

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      QueueName: !Sub ${AWS::StackName}-dead.fifo
      MessageRetentionPeriod: 1209600

  StartPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Write logs and read the settings
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt Logs.Arn
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !If
              - MakeSecret
              - !GetAtt Secret.Id
              - !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${ExistingSecret}-??????

  TurnPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Run a turn
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - dynamodb:DescribeTable
              - dynamodb:Scan # To list conversations, and those who wrote before they had to be let in.
              - dynamodb:BatchGetItem
              - dynamodb:GetItem
              - dynamodb:UpdateItem
              - dynamodb:DeleteItem
              - dynamodb:ConditionCheckItem
            Resource: !Sub
              - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
              - Name: !If [MakeSessionTable, !Ref SessionTable, !Ref ExistingSessionTable]
          - Effect: Allow
            Action:
              - dynamodb:BatchGetItem
              - dynamodb:GetItem
              - dynamodb:Query
              - dynamodb:Scan # For the daily sweep of what has expired.
              - dynamodb:PutItem
              - dynamodb:UpdateItem
              - dynamodb:DeleteItem
              - dynamodb:ConditionCheckItem
            Resource: !Sub
              - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
              - Name: !If [MakeStateTable, !Ref StateTable, !Ref ExistingStateTable]
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:DeleteItem]
            Resource: !GetAtt RobotTable.Arn
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !Sub
              - arn:${AWS::Partition}:s3:::${Name}
              - Name: !If [MakeMediaBucket, !Ref MediaBucket, !Ref ExistingMediaBucket]
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
            Resource: !Sub
              - arn:${AWS::Partition}:s3:::${Name}/*
              - Name: !If [MakeMediaBucket, !Ref MediaBucket, !Ref ExistingMediaBucket]
          - Effect: Allow
            Action: iot:Publish
            Resource: !Sub arn:${AWS::Partition}:iot:${AWS::Region}:${AWS::AccountId}:topic/kubifuri/*/commands
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: [!GetAtt Queue.Arn, !GetAtt TimerQueue.Arn]
          - Effect: Allow
            Action: scheduler:CreateSchedule
            Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${Schedules}/*
          - Effect: Allow
            Action: iam:PassRole
            Resource: !GetAtt SchedulerRole.Arn
          - !If
            - HasWorkshop
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: !GetAtt WorkshopFunction.Arn
            - !Ref AWS::NoValue
          - !If
            - HasBedrock
            - Effect: Allow
              Action: [bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream]
              Resource: # In any region, since an inference profile passes a call on to others.
                - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/*
                - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:inference-profile/*
                - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:application-inference-profile/*
                - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:project/default
            - !Ref AWS::NoValue
          - !If
            - HasBedrock
            - Effect: Allow # Bedrock subscribes to another maker's model at its first call.
              Action: [aws-marketplace:Subscribe, aws-marketplace:ViewSubscriptions]
              Resource: "*"
              Condition:
                StringEquals: { "aws:CalledViaLast": bedrock.amazonaws.com }
            - !Ref AWS::NoValue
          - !If
            - HasBedrock
            - Effect: Allow
              Action: bedrock-mantle:CreateInference
              Resource: !Sub arn:${AWS::Partition}:bedrock-mantle:*:${AWS::AccountId}:project/*
            - !Ref AWS::NoValue

  Schedules:
    Type: AWS::Scheduler::ScheduleGroup
    Properties:
      Name: !Sub ${AWS::StackName}-jobs

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: scheduler.amazonaws.com }
            Action: sts:AssumeRole
            Condition:
              StringEquals: { "aws:SourceAccount": !Ref AWS::AccountId }
      Policies:
        - PolicyName: Queue
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt Queue.Arn

  SessionTable:
    Type: AWS::DynamoDB::Table
    Condition: MakeSessionTable
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{ AttributeName: SessionId, AttributeType: S }]
      KeySchema: [{ AttributeName: SessionId, KeyType: HASH }]
      TimeToLiveSpecification: { AttributeName: expireAt, Enabled: true }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }

  StateTable:
    Type: AWS::DynamoDB::Table
    Condition: MakeStateTable
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      TimeToLiveSpecification: { AttributeName: expires_at, Enabled: true }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }

  # It goes with the stack, since it holds only a day's reports.
  RobotTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      TimeToLiveSpecification: { AttributeName: expires_at, Enabled: true }
      # Photos pass through it, and a backup would keep them after an erase.
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: false }

  # It has no versions, which would outlast an erase.
  MediaBucket:
    Type: AWS::S3::Bucket
    Condition: MakeMediaBucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: { SSEAlgorithm: AES256 }
      LifecycleConfiguration:
        Rules: [{ Prefix: uploads/, ExpirationInDays: 1, Status: Enabled }]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  # Changing GenerateSecretString in a later release would replace the keys that users pushed.
  Secret:
    Type: AWS::SecretsManager::Secret
    Condition: MakeSecret
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Tags: [{ Key: kubifuri-stack, Value: !Ref AWS::StackName }] # Its name does not tell.
      Description: Kubifuri's keys and settings, as one JSON object
      GenerateSecretString:
        SecretStringTemplate: "{}"
        GenerateStringKey: API_TOKEN
        PasswordLength: 40
        ExcludePunctuation: true

  # IoT Core deletes no policy that a robot has, which would stop the stack's deletion halfway.
  RobotPolicy:
    Type: AWS::IoT::Policy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: iot:Connect
            Resource: !Sub arn:${AWS::Partition}:iot:${AWS::Region}:${AWS::AccountId}:client/${!iot:Connection.Thing.ThingName}
            Condition:
              Bool: { "iot:Connection.Thing.IsAttached": "true" }
          - Effect: Allow
            Action: iot:Subscribe
            Resource: !Sub arn:${AWS::Partition}:iot:${AWS::Region}:${AWS::AccountId}:topicfilter/kubifuri/${!iot:Connection.Thing.ThingName}/commands
          - Effect: Allow
            Action: iot:Receive
            Resource: !Sub arn:${AWS::Partition}:iot:${AWS::Region}:${AWS::AccountId}:topic/kubifuri/${!iot:Connection.Thing.ThingName}/commands
          - Effect: Allow
            Action: iot:Publish
            Resource:
              - !Sub arn:${AWS::Partition}:iot:${AWS::Region}:${AWS::AccountId}:topic/kubifuri/${!iot:Connection.Thing.ThingName}/reports
              - !Sub arn:${AWS::Partition}:iot:${AWS::Region}:${AWS::AccountId}:topic/kubifuri/${!iot:Connection.Thing.ThingName}/events

  # The key comes from the topic and the fields are named, so a robot writes only its own items.
  ReportRule:
    Type: AWS::IoT::TopicRule
    Properties:
      TopicRulePayload:
        AwsIotSqlVersion: "2016-03-23"
        Sql: !Sub >-
          SELECT topic() AS pk, id AS sk, v, status, pan, tilt, detail, clock, has, gestures,
          photo, tools, result, floor(timestamp() / 1000) + 86400 AS expires_at
          FROM 'kubifuri/+/reports' WHERE regexp_matches(topic(2), '^(${Robots})$')
        Actions:
          - DynamoDBv2:
              RoleArn: !GetAtt ReportRole.Arn
              PutItem: { TableName: !Ref RobotTable }
        ErrorAction:
          CloudwatchMetric:
            RoleArn: !GetAtt ReportRole.Arn
            MetricNamespace: !Sub Kubifuri/${AWS::StackName}
            MetricName: RuleErrors
            MetricUnit: Count
            MetricValue: "1"

  # A rule cannot write to a FIFO queue. The name is the topic's, whatever the payload says.
  WebhookFunctionRobots:
    Type: AWS::IoT::TopicRule
    Properties:
      TopicRulePayload:
        AwsIotSqlVersion: "2016-03-23"
        Sql: !Sub >-
          SELECT topic(2) AS kubifuri_robot, v, id, kind, text, language, answer, sent_at,
          timestamp() AS received_ms
          FROM 'kubifuri/+/events' WHERE regexp_matches(topic(2), '^(${Robots})$')
        Actions:
          - Lambda: { FunctionArn: !GetAtt WebhookFunction.Arn }
        ErrorAction:
          CloudwatchMetric:
            RoleArn: !GetAtt ReportRole.Arn
            MetricNamespace: !Sub Kubifuri/${AWS::StackName}
            MetricName: RuleErrors
            MetricUnit: Count
            MetricValue: "1"

  WebhookFunctionRobotsPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref WebhookFunction
      Principal: iot.amazonaws.com
      SourceAccount: !Ref AWS::AccountId
      SourceArn: !Sub arn:${AWS::Partition}:iot:${AWS::Region}:${AWS::AccountId}:rule/${WebhookFunctionRobots}

  ReportRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: iot.amazonaws.com }
            Action: sts:AssumeRole
      Policies:
        - PolicyName: WriteReports
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt RobotTable.Arn
              - Effect: Allow
                Action: cloudwatch:PutMetricData
                Resource: "*"
                Condition:
                  StringEquals: { "cloudwatch:namespace": !Sub "Kubifuri/${AWS::StackName}" }

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  Alarms:
    Type: AWS::SNS::Topic

  AlarmMail:
    Type: AWS::SNS::Subscription
    Condition: MailAlarms
    Properties:
      TopicArn: !Ref Alarms
      Protocol: email
      Endpoint: !Ref AlarmEmail

  ErrorAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Requests failed; the log group holds the error codes
      Namespace: Kubifuri
      MetricName: Errors
      Dimensions: [{ Name: service, Value: !Ref AWS::StackName }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ChatCrashAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The chat function crashed or ran out of time
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref ChatFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  DeadLetterAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A message could not be answered or delivered, and waits in the dead-letter queue
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  WebhookCrashAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The webhook function failed, so a message may not have been queued
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref WebhookFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  GatewayAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API answered with a 5xx status
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{ Name: ApiId, Value: !Ref Api }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  BacklogAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A message has waited in the queue for ten minutes
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt Queue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 600
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  RuleAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An IoT rule could not pass on a robot's report, or what it heard
      Namespace: !Sub Kubifuri/${AWS::StackName}
      MetricName: RuleErrors
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "alarm", "width": 24, "height": 3, "properties": {"title": "Alarms", "alarms": [
            "${ErrorAlarm.Arn}", "${ChatCrashAlarm.Arn}", "${WebhookCrashAlarm.Arn}",
            "${GatewayAlarm.Arn}", "${BacklogAlarm.Arn}", "${DeadLetterAlarm.Arn}",
            "${RuleAlarm.Arn}"]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "Turns and faults", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["Kubifuri", "Latency", "service", "${AWS::StackName}", {"stat": "SampleCount", "label": "Turns"}],
              ["Kubifuri", "Errors", "service", "${AWS::StackName}"],
              ["Kubifuri", "ToolErrors", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "A turn's time", "region": "${AWS::Region}", "metrics": [
              ["Kubifuri", "Latency", "service", "${AWS::StackName}", {"stat": "p50", "label": "Median"}],
              ["Kubifuri", "Latency", "service", "${AWS::StackName}", {"stat": "p95", "label": "95th percentile"}]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "Tokens", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["Kubifuri", "InputTokens", "service", "${AWS::StackName}"],
              ["Kubifuri", "OutputTokens", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "API requests", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["AWS/ApiGateway", "Count", "ApiId", "${Api}"],
              ["AWS/ApiGateway", "4xx", "ApiId", "${Api}"],
              ["AWS/ApiGateway", "5xx", "ApiId", "${Api}"]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "Queues", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${Queue.QueueName}", {"label": "Longest wait, s"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetterQueue.QueueName}", {"label": "Dead letters", "yAxis": "right"}]]}},
          {"type": "metric", "width": 8, "properties": {
            "title": "Throttled calls", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["AWS/Lambda", "Throttles", "FunctionName", "${ChatFunction}"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${WebhookFunction}"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${WorkerFunction}"]]}}
        ]}

Outputs:
  Url:
    Description: The API's address
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  SecretId:
    Description: The secret that holds the API token, the keys and the settings
    Value: !If [MakeSecret, !Ref Secret, !Ref ExistingSecret]
  Dashboard:
    Description: The dashboard's address
    Value: !Sub https://${AWS::Region}.console.aws.amazon.com/cloudwatch/home#dashboards/dashboard/${Dashboard}
  Redrive:
    Description: The command that sends the dead letters to the worker again
    Value: !Sub aws sqs start-message-move-task --source-arn ${DeadLetterQueue.Arn} --destination-arn ${Queue.Arn}
  PreviousImage:
    Description: The image that `kubifuri rollback` returns to
    Condition: HasPreviousImage
    Value: !Ref PreviousImage
  Source:
    Description: A digest of what the image was built from
    Value: !Sub source ${Source}
  RobotPolicyName:
    Description: The IoT policy for robots' certificates
    Value: !Ref RobotPolicy
