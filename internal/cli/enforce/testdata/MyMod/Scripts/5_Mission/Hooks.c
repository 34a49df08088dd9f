modded class MissionServer
{
    void MissionServer() { MyModRPCRegistry.Register(); }
};

modded class MissionGameplay
{
    void MissionGameplay() { MyModRPCRegistry.Register(); }
};
