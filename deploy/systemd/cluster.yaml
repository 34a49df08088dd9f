# /etc/shardwarden/shardwarden.yaml for each of three machines. The keys are the
# flags of "shardwarden serve --help". Only these two differ between machines:
id: node1
advertise: node1.example.net

# Whoever reaches ports 7400-7404 controls the cluster. If this machine also has
# a public address, name the private one here, and close the ports in a firewall.
listen: 0.0.0.0:7400
insecure: true

bootstrap-expect: 3
join: [node1.example.net:7400, node2.example.net:7400, node3.example.net:7400]
redis: redis://redis.example.net:6379
