"""For two ranks: 5 all-reduces in one group, 3 in a second, 2 that are coalesced in that one, and a send."""

import torch
import torch.distributed as group

group.init_process_group("nccl", device_id=torch.device("cuda:0"))
second = group.new_group([0, 1])
x = torch.ones(1024, device="cuda")
y = torch.ones(1024, device="cuda")
for members in [None] * 5 + [second] * 3:
    group.all_reduce(x, group=members)
    torch.cuda.synchronize()
with group.distributed_c10d._coalescing_manager(second):
    group.all_reduce(x, group=second)
    group.all_reduce(y, group=second)
torch.cuda.synchronize()
if group.get_rank() == 0:
    group.send(x, 1)
else:
    group.recv(x, 0)
torch.cuda.synchronize()
group.destroy_process_group()
