#!/bin/bash
# A whole build in one allocation, for sites where a job may not submit others. Elsewhere, use `bigspace submit`.
# With bigspace's environment active, and from a folder that all nodes see:
#
#   sbatch --ntasks=64 deploy/slurm.sbatch CORPUS... -o SPACE [other options of `bigspace build`]
#
#SBATCH --job-name=bigspace
#SBATCH --ntasks=16
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=4G
#SBATCH --time=24:00:00
set -euo pipefail

private=$(mktemp --directory "$PWD/.bigspace-job-XXXXXX")
stop() {
    jobs -p | xargs --no-run-if-empty kill || true  # one may have ended, and the keys must still go
    rm -r "$private"
}
trap stop EXIT

# A certificate for this job alone, so that nobody else on the network can use its scheduler.
openssl req -x509 -newkey rsa:2048 -nodes -days 90 -subj /CN=bigspace \
    -keyout "$private/key.pem" -out "$private/cert.pem" 2>/dev/null
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True DASK_DISTRIBUTED__COMM__TLS__CA_FILE="$private/cert.pem"
for role in CLIENT SCHEDULER WORKER; do
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__CERT=$private/cert.pem"
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__KEY=$private/key.pem"
done
export DASK_LOGGING__DISTRIBUTED=warning

# The first task's share of the allocation goes to the scheduler and the client.
workers=$((SLURM_NTASKS - 1))
dask scheduler --protocol tls --port 0 --scheduler-file "$private/scheduler.json" --dashboard-address 127.0.0.1:0 &
srun --ntasks="$workers" --exact --kill-on-bad-exit=0 --wait=0 \
    dask worker --protocol tls --scheduler-file "$private/scheduler.json" --nthreads 1 \
    --memory-limit "${SLURM_MEM_PER_CPU}MiB" --no-dashboard --dashboard-address 127.0.0.1:0 &

bigspace build "$@" --scheduler "$private/scheduler.json" --workers "$workers"
