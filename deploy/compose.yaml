# A scheduler, workers and an S3 server on a network of their own. No port is published.
#
#   export S3_SECRET=$(openssl rand -hex 16) CORPUS=/path/to/texts
#   docker compose -f deploy/compose.yaml up --build --detach --scale worker=4
#   docker compose -f deploy/compose.yaml run --rm client \
#       bigspace build /corpus -o s3://spaces/my.zarr --scheduler tcp://scheduler:8786
#   docker compose -f deploy/compose.yaml run --rm client bigspace neighbors s3://spaces/my.zarr dog
name: bigspace

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: bigspace
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose a secret for the S3 server}

x-bigspace: &bigspace
  image: bigspace:0.1.0
  pull_policy: never
  init: true
  cap_drop: [ALL]
  environment:
    <<: *credentials
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_DEFAULT_REGION: us-east-1
  volumes:
    - ${CORPUS:?name the folder with the texts}:/corpus:ro

services:
  scheduler:
    <<: *bigspace
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [dask, scheduler, --port, "8786", --dashboard-address, "127.0.0.1:8787"]
    restart: unless-stopped

  worker:
    <<: *bigspace
    command:
      [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --memory-limit, "${WORKER_MEMORY:-4GB}", --no-dashboard]
    depends_on: [scheduler]
    restart: unless-stopped
    deploy:
      replicas: 2

  s3:
    image: chrislusf/seaweedfs:4.00
    command: [server, -s3, -dir=/data, -volume.max=0, -master.volumeSizeLimitMB=1024]
    environment: *credentials
    volumes:
      - objects:/data
    restart: unless-stopped

  bucket:
    <<: *bigspace
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('spaces', exist_ok=True)"]
    depends_on: [scheduler, s3]
    restart: on-failure

  client:
    <<: *bigspace
    profiles: [client]

networks:
  default:
    internal: true

volumes:
  objects:
