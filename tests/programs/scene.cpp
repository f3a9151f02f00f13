// Draws a known Vulkan frame at 1280x720 over and over, with no window. The shaders are scene.vert, .frag and .comp.
//
// usage: scene VERT.spv FRAG.spv COMP.spv [TILES [ROUNDS [DEAR_TILE]]]
//
//   simulate    a dispatch of 4 groups, which writes the squares of 0 to 31
//   scene       background: 1 quad at depth 0.75
//               tiles:      TILES quads at depth 0.5, 20 to a row. DEAR_TILE, counted from 1, has ten times the ROUNDS.
//               overlay:    1 blended triangle, without a depth test
//   readback    a copy of the image
#include <unistd.h>
#include <vulkan/vulkan.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>

#define MUST(call) \
  if (VkResult result = (call)) fprintf(stderr, "%s: %d\n", #call, result), exit(1)
#define INFO(name, type, tag) Vk##type name{VK_STRUCTURE_TYPE_##tag}

constexpr uint32_t WIDTH = 1280, HEIGHT = 720;
struct Tile { float place[4], tint[4], depth; int rounds; };
VkInstance instance;
VkPhysicalDevice gpu;
VkDevice device;
VkCommandBuffer commands;

VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags flags) {
  VkPhysicalDeviceMemoryProperties kinds;
  vkGetPhysicalDeviceMemoryProperties(gpu, &kinds);
  uint32_t kind = 0;
  while (!(needs.memoryTypeBits >> kind & 1) || (kinds.memoryTypes[kind].propertyFlags & flags) != flags) kind++;
  VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, kind};
  VkDeviceMemory memory;
  MUST(vkAllocateMemory(device, &info, nullptr, &memory));
  return memory;
}

void name(VkObjectType type, void* object, const char* text) {
  VkDebugUtilsObjectNameInfoEXT info{VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT, nullptr, type, (uint64_t)object, text};
  ((PFN_vkSetDebugUtilsObjectNameEXT)vkGetInstanceProcAddr(instance, "vkSetDebugUtilsObjectNameEXT"))(device, &info);
}

void marker(const char* function, const char* text = "") {
  VkDebugUtilsLabelEXT label{VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, nullptr, text};
  ((PFN_vkCmdBeginDebugUtilsLabelEXT)vkGetInstanceProcAddr(instance, function))(commands, &label);
}
void begin(const char* text) { marker("vkCmdBeginDebugUtilsLabelEXT", text); }
void end() { marker("vkCmdEndDebugUtilsLabelEXT"); }

VkBuffer buffer(size_t size, VkBufferUsageFlags usage, void** mapped) {
  VkBufferCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, size, usage};
  VkBuffer made;
  VkMemoryRequirements needs;
  MUST(vkCreateBuffer(device, &info, nullptr, &made));
  vkGetBufferMemoryRequirements(device, made, &needs);
  VkDeviceMemory memory = allocate(needs, mapped ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT : 0);
  MUST(vkBindBufferMemory(device, made, memory, 0));
  if (mapped) MUST(vkMapMemory(device, memory, 0, size, 0, mapped));
  return made;
}

VkImageView target(VkFormat format, VkImageUsageFlags usage, VkImageAspectFlags aspect, const char* title, VkImage& image) {
  VkImageCreateInfo info{VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, nullptr, 0, VK_IMAGE_TYPE_2D, format, {WIDTH, HEIGHT, 1}, 1, 1,
                         VK_SAMPLE_COUNT_1_BIT, VK_IMAGE_TILING_OPTIMAL, usage};
  VkMemoryRequirements needs;
  MUST(vkCreateImage(device, &info, nullptr, &image));
  vkGetImageMemoryRequirements(device, image, &needs);
  MUST(vkBindImageMemory(device, image, allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), 0));
  name(VK_OBJECT_TYPE_IMAGE, image, title);
  VkImageViewCreateInfo seen{VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, nullptr, 0, image, VK_IMAGE_VIEW_TYPE_2D, format, {}, {aspect, 0, 1, 0, 1}};
  VkImageView view;
  MUST(vkCreateImageView(device, &seen, nullptr, &view));
  return view;
}

VkPipelineShaderStageCreateInfo stage(VkShaderStageFlagBits kind, const char* path, const char* title) {
  std::ifstream file(path, std::ios::binary);
  std::string code(std::istreambuf_iterator<char>(file), {});
  VkShaderModuleCreateInfo info{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, code.size(), (uint32_t*)code.data()};
  VkShaderModule module;
  MUST(vkCreateShaderModule(device, &info, nullptr, &module));
  name(VK_OBJECT_TYPE_SHADER_MODULE, module, title);
  return {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0, kind, module, "main"};
}

VkPipeline pipeline(VkPipelineShaderStageCreateInfo* stages, VkPipelineLayout layout, VkRenderPass pass, bool blends) {
  VkVertexInputBindingDescription binding{0, 8};
  VkVertexInputAttributeDescription attribute{0, 0, VK_FORMAT_R32G32_SFLOAT};
  VkPipelineVertexInputStateCreateInfo input{VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO, nullptr, 0, 1, &binding, 1, &attribute};
  INFO(assembly, PipelineInputAssemblyStateCreateInfo, PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO);
  assembly.topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST;
  VkViewport viewport{0, 0, WIDTH, HEIGHT, 0, 1};
  VkRect2D scissor{{}, {WIDTH, HEIGHT}};
  VkPipelineViewportStateCreateInfo views{VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, nullptr, 0, 1, &viewport, 1, &scissor};
  INFO(raster, PipelineRasterizationStateCreateInfo, PIPELINE_RASTERIZATION_STATE_CREATE_INFO);
  raster.lineWidth = 1;
  VkPipelineMultisampleStateCreateInfo samples{VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO, nullptr, 0, VK_SAMPLE_COUNT_1_BIT};
  VkPipelineDepthStencilStateCreateInfo depth{VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO, nullptr, 0, !blends, !blends, VK_COMPARE_OP_LESS};
  VkPipelineColorBlendAttachmentState blend{blends, VK_BLEND_FACTOR_SRC_ALPHA, VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA, VK_BLEND_OP_ADD,
                                            VK_BLEND_FACTOR_ZERO, VK_BLEND_FACTOR_ONE, VK_BLEND_OP_ADD, 15};
  VkPipelineColorBlendStateCreateInfo blending{VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO, nullptr, 0, false, {}, 1, &blend};
  VkGraphicsPipelineCreateInfo info{VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO, nullptr, 0, 2, stages, &input, &assembly, nullptr, &views,
                                    &raster, &samples, &depth, &blending, nullptr, layout, pass};
  VkPipeline made;
  MUST(vkCreateGraphicsPipelines(device, nullptr, 1, &info, nullptr, &made));
  return made;
}

int main(int count, char** words) {
  auto number = [&](int at, int usual) { return at < count ? atoi(words[at]) : usual; };
  int tiles = number(4, 3), rounds = number(5, 2), dear = number(6, 0);
  const char* extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  VkApplicationInfo application{VK_STRUCTURE_TYPE_APPLICATION_INFO, nullptr, "scene", 1, nullptr, 0, VK_API_VERSION_1_1};
  VkInstanceCreateInfo wanted{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, &application, 0, nullptr, 1, &extension};
  MUST(vkCreateInstance(&wanted, nullptr, &instance));
  uint32_t one = 1;
  vkEnumeratePhysicalDevices(instance, &one, &gpu);
  float priority = 1;
  VkDeviceQueueCreateInfo queues{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
  VkDeviceCreateInfo opened{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &queues};
  MUST(vkCreateDevice(gpu, &opened, nullptr, &device));
  VkQueue queue;
  vkGetDeviceQueue(device, 0, 0, &queue);

  VkImage colour, depth;
  VkImageView views[] = {
      target(VK_FORMAT_B8G8R8A8_UNORM, VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT, VK_IMAGE_ASPECT_COLOR_BIT, "canvas", colour),
      target(VK_FORMAT_D32_SFLOAT, VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT, VK_IMAGE_ASPECT_DEPTH_BIT, "depths", depth)};
  VkAttachmentDescription attachments[] = {
      {0, VK_FORMAT_B8G8R8A8_UNORM, VK_SAMPLE_COUNT_1_BIT, VK_ATTACHMENT_LOAD_OP_CLEAR, {}, {}, {}, {}, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL},
      {0, VK_FORMAT_D32_SFLOAT, VK_SAMPLE_COUNT_1_BIT, VK_ATTACHMENT_LOAD_OP_CLEAR, {}, {}, {}, {}, VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL}};
  VkAttachmentReference used[] = {{0, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL}, {1, VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL}};
  VkSubpassDescription subpass{0, VK_PIPELINE_BIND_POINT_GRAPHICS, 0, nullptr, 1, used, nullptr, used + 1};
  VkRenderPassCreateInfo passes{VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO, nullptr, 0, 2, attachments, 1, &subpass};
  VkRenderPass pass;
  MUST(vkCreateRenderPass(device, &passes, nullptr, &pass));
  VkFramebufferCreateInfo framed{VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO, nullptr, 0, pass, 2, views, WIDTH, HEIGHT, 1};
  VkFramebuffer framebuffer;
  MUST(vkCreateFramebuffer(device, &framed, nullptr, &framebuffer));

  VkPushConstantRange pushed{VK_SHADER_STAGE_ALL_GRAPHICS, 0, sizeof(Tile)};
  VkDescriptorSetLayoutBinding binding{0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  VkDescriptorSetLayoutCreateInfo bindings{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, 1, &binding};
  VkDescriptorSetLayout set_layout;
  MUST(vkCreateDescriptorSetLayout(device, &bindings, nullptr, &set_layout));
  VkDescriptorPoolSize room{binding.descriptorType, 1};
  VkDescriptorPoolCreateInfo roomy{VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &room};
  VkDescriptorPool sets;
  MUST(vkCreateDescriptorPool(device, &roomy, nullptr, &sets));
  VkDescriptorSetAllocateInfo one_set{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, sets, 1, &set_layout};
  VkDescriptorSet storage;
  MUST(vkAllocateDescriptorSets(device, &one_set, &storage));
  VkDescriptorBufferInfo squares{buffer(128, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, nullptr), 0, VK_WHOLE_SIZE};
  VkWriteDescriptorSet write{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, storage, 0, 0, 1, binding.descriptorType, nullptr, &squares};
  vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
  VkPipelineLayoutCreateInfo laid{VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, 1, &pushed};
  VkPipelineLayout layout;
  MUST(vkCreatePipelineLayout(device, &laid, nullptr, &layout));
  VkPipelineShaderStageCreateInfo stages[] = {stage(VK_SHADER_STAGE_VERTEX_BIT, words[1], "place"), stage(VK_SHADER_STAGE_FRAGMENT_BIT, words[2], "shade")};
  VkPipeline opaque = pipeline(stages, layout, pass, false), blended = pipeline(stages, layout, pass, true), computing;
  VkComputePipelineCreateInfo computed{VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, nullptr, 0, stage(VK_SHADER_STAGE_COMPUTE_BIT, words[3], "square"), layout};
  MUST(vkCreateComputePipelines(device, nullptr, 1, &computed, nullptr, &computing));

  struct { float corners[8]; uint16_t indices[6]; } quad{{0, 0, 1, 0, 0, 1, 1, 1}, {0, 1, 2, 2, 1, 3}};
  void* mapped;
  VkBuffer vertices = buffer(sizeof quad, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_INDEX_BUFFER_BIT, &mapped);
  VkBuffer copy = buffer(4 * WIDTH * HEIGHT, VK_BUFFER_USAGE_TRANSFER_DST_BIT, nullptr);
  name(VK_OBJECT_TYPE_BUFFER, vertices, "quad");
  VkCommandPoolCreateInfo pooled{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
  VkCommandBufferAllocateInfo allocated{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, nullptr, {}, 1};
  MUST(vkCreateCommandPool(device, &pooled, nullptr, &allocated.commandPool));
  MUST(vkAllocateCommandBuffers(device, &allocated, &commands));

  auto set = [&](Tile tile) { vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_ALL_GRAPHICS, 0, sizeof tile, &tile); };
  puts("drawing"), fflush(stdout);
  for (;; usleep(10000)) {
    memcpy(mapped, &quad, sizeof quad);
    INFO(begun, CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO);
    MUST(vkBeginCommandBuffer(commands, &begun));
    begin("simulate");
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, computing);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &storage, 0, nullptr);
    vkCmdDispatch(commands, 4, 1, 1);
    end();
    VkClearValue cleared[] = {{{0, 0, 0, 1}}, {{1}}};
    VkRenderPassBeginInfo entered{VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, nullptr, pass, framebuffer, {{}, {WIDTH, HEIGHT}}, 2, cleared};
    vkCmdBeginRenderPass(commands, &entered, VK_SUBPASS_CONTENTS_INLINE);
    VkDeviceSize offset = 0;
    vkCmdBindVertexBuffers(commands, 0, 1, &vertices, &offset);
    vkCmdBindIndexBuffer(commands, vertices, sizeof quad.corners, VK_INDEX_TYPE_UINT16);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, opaque);
    begin("scene"), begin("background");
    set({{0, 0, 1, 1}, {0.1, 0.2, 0.4, 1}, 0.75, 0});
    vkCmdDrawIndexed(commands, 6, 1, 0, 0, 0);
    end(), begin("tiles");
    for (int i = 0; i < tiles; i++) {
      set({{i % 20 / 20.f, i / 20 / 10.f, 1 / 20.f, 1 / 10.f}, {1, i % 5 / 4.f, i % 7 / 6.f, 1}, 0.5, i + 1 == dear ? 10 * rounds : rounds});
      vkCmdDrawIndexed(commands, 6, 1, 0, 0, 0);
    }
    end(), begin("overlay");
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, blended);
    set({{0.5, 0.5, 0.25, 0.25}, {1, 1, 1, 0.5}, 0.25, 0});
    vkCmdDraw(commands, 3, 1, 1, 0);
    end(), end();
    vkCmdEndRenderPass(commands);
    begin("readback");
    VkBufferImageCopy region{0, 0, 0, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, {}, {WIDTH, HEIGHT, 1}};
    vkCmdCopyImageToBuffer(commands, colour, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, copy, 1, &region);
    end();
    marker("vkCmdInsertDebugUtilsLabelEXT", "vr-marker,frame_end,type,application");  // RenderDoc takes it for a present.
    MUST(vkEndCommandBuffer(commands));
    VkSubmitInfo submitted{VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &commands};
    MUST(vkQueueSubmit(queue, 1, &submitted, nullptr));
    MUST(vkQueueWaitIdle(queue));
  }
}
