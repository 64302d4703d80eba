# CGO_ENABLED=0 go build -o driver . && docker build -t folders:dev . && docker save folders:dev >driver.tar
FROM scratch
COPY driver /driver
ENTRYPOINT ["/driver"]
