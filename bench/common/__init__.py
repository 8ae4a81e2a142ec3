"""What several benchmarks share: running a process, reading its reports, and making its inputs."""
