# EXPORT_DIR=/absolute/path/to/model/export docker compose -f export/compose.yaml up
services:
  serving:
    image: tensorflow/serving:${SERVING_VERSION:-latest}
    command:
      - --model_config_file=/config/models.config
      - --enable_batching=true
      - --batching_parameters_file=/config/batching.config
    ports:  # TF Serving has no authentication, so it is not offered to the network.
      - 127.0.0.1:8500:8500
      - 127.0.0.1:8501:8501
    volumes:
      - ${EXPORT_DIR:?set EXPORT_DIR to the folder that holds the numbered exports}:/models/cplsh:ro
      - ./models.config:/config/models.config:ro
      - ./batching.config:/config/batching.config:ro
