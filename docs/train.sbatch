#!/bin/bash
# sbatch docs/train.sbatch --config=dsp --workdir=/shared/runs/dsp --config.data.path=/shared/PCD/TSUNAMI
#
# Add your cluster's partition and account. After the time limit or a preemption, the same line resumes the run.
#SBATCH --job-name=scdjax
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@180
#SBATCH --requeue

# Some releases of srun do not take the number of cores from sbatch.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" scdjax train --distributed "$@"
